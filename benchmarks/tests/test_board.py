"""What the programs say about the processor, and --cores. CTest names the preset's emulator in LATHE_EMULATOR."""

import os
import unittest
from unittest.mock import patch

from program import ProgramTest

QUICK = ("--min-time", 0, "--filter", "ln_mean_14", "--type", "F32", "--layout", "NHWC")
CORES = sorted(os.sched_getaffinity(0))


class Pinning(ProgramTest):
    def test_takes_numbers_and_ranges(self) -> None:
        self.launch(*QUICK, "--cores", f"{CORES[0]},{CORES[-1]}-{CORES[-1]}")

    def test_counts_the_fast_cores_among_those_that_it_is_given(self) -> None:
        self.assertIn(", 1 thread", self.launch(*QUICK, "--threads", "fast", "--cores", CORES[0]).stdout)

    def test_slows_a_worker_only_if_there_is_one(self) -> None:
        self.assert_refused("--slow-worker needs", *QUICK, "--threads", 1, "--slow-worker", 3)

    def test_refuses_what_it_cannot_give(self) -> None:
        self.assert_refused("core 1023 is absent", "--cores", f"{CORES[0]},1023")
        self.assert_refused("runs backwards", "--cores", "1-0")
        for text in ("big", "0,", "0-", "99999"):
            self.assert_refused("is not a list of cores", "--cores", text)


class BaselineAarch64(ProgramTest):
    def report_on(self, cpu: str, *arguments: object) -> str:
        with patch.dict(os.environ, QEMU_CPU=cpu):
            return self.launch(*QUICK, *arguments).stdout

    def test_names_the_core_and_what_it_leaves_unused(self) -> None:
        self.assertIn("Cortex-A53, aarch64, 1 thread", self.report_on("cortex-a53"))
        self.assertNotIn("offers", self.report_on("cortex-a72"))
        self.assertRegex(self.report_on("neoverse-n1"), "Neoverse-N1.* offers dotprod, fp16, which")
        self.assertIn("offers dotprod, fp16, i8mm, fp16fml, bf16, which", self.report_on("max"))

    @unittest.skipIf(len(CORES) < 2, "needs two cores")
    def test_pinning_picks_big_or_little(self) -> None:
        # qemu looks for a file under QEMU_LD_PREFIX first.
        root = self.write("anchor", b"").parent
        (root / "proc").mkdir()
        entry = "processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n"
        (root / "proc/cpuinfo").write_text(entry.format(CORES[0], "0xd05") + entry.format(CORES[1], "0xd0b"))
        with patch.dict(os.environ, QEMU_LD_PREFIX=str(root)):
            self.assertIn("1 x Cortex-A55 + 1 x Cortex-A76, ", self.report_on("cortex-a53"))
            report = self.report_on("cortex-a53", "--cores", CORES[1])
        self.assertIn("1 x Cortex-A76, ", report)
        self.assertNotIn("A55", report)


class LaterAarch64(ProgramTest):
    def test_names_what_an_older_core_lacks(self) -> None:
        with patch.dict(os.environ, QEMU_CPU="cortex-a53"):
            self.assert_refused("this CPU lacks: dotprod, fp16", "--help")
