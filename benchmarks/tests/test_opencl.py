"""What lathe-bench and lathe-net do with --backend opencl."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

from network_file import brightest_channel
from program import command
from test_bench import HEADER, ONE_VARIANT, BenchTest
from test_net import NetTest

ONE_LAYER = HEADER + "squeeze,reduce_mean,1,9,9,5,,,,,,,hw\n"

# For what needs no fast kernels. It also shares programs with the operators' tests, through PoCL's own cache.
QUICK_POCL = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable -Dalways_inline=noinline", "POCL_WORK_GROUP_METHOD": "loops"}


@mock.patch.dict(os.environ, QUICK_POCL | {"POCL_MAX_WORK_GROUP_SIZE": "64"})
class Bench(BenchTest):
    def test_each_operator_is_right_and_its_times_are_apart(self) -> None:
        results = self.results(*ONE_VARIANT)
        self.assertEqual([result["correct"] for result in results], [True] * 10)
        for key in ("microseconds", "compile_microseconds", "transfer_microseconds", "roofline_share"):
            self.assertGreater(results[0][key], 0)

    def test_devices(self) -> None:
        first = self.launch("--list-devices").stdout.splitlines()[0]
        report = json.loads(self.bench("--device", 0, "--format", "json", *ONE_VARIANT, layers=ONE_LAYER))
        self.assertIn(report["device"].split(", OpenCL")[0], first)
        self.assert_refused('no device matches "abacus"', "--backend", "opencl", "--device", "abacus")
        self.assert_refused("it needs --backend opencl", "--device", "gpu")

    def test_tuning(self) -> None:
        file = self.write("tuning", b"")
        self.assert_refused("cannot write", "--backend", "opencl", "--tune", file / "under a file")
        layer = HEADER + "big,maxpool,1,99,99,4,,10,10,9,0,1,\n"  # A window with one variant, which is quick to tune.
        (tuned,) = self.results("--tune", file, *ONE_VARIANT, layers=layer)
        self.assertRegex(
            file.read_text(), rf"^lathe-tuning 1\ndevice .+\nmax_pool F32 NHWC .+ = {tuned['kernel']} \d+\n"
        )

        arguments = "--backend", "opencl", "--min-time", 0, "--workloads", self.write("layers.csv", layer.encode())
        self.assertNotIn("ignored", self.launch(*arguments, *ONE_VARIANT, "--tuning", file).stderr)
        file.write_text(file.read_text().replace("NHWC", "NCHW"))
        self.assertIn("is ignored: it is damaged", self.launch(*arguments, *ONE_VARIANT, "--tuning", file).stderr)


class Net(NetTest):
    def cache(self) -> Path:
        return self.write("file", b"").parent / "cache"

    @mock.patch.dict(os.environ, QUICK_POCL)
    def test_two_processes_share_a_cache(self) -> None:
        network, cache = self.save(brightest_channel()), self.cache()
        arguments = command(network, "--backend", "opencl", "--min-time", 0, "--cache", cache)
        processes = [subprocess.Popen(arguments, stdout=subprocess.DEVNULL) for _ in range(2)]
        self.assertEqual([process.wait() for process in processes], [0, 0])
        written = {file: file.stat().st_mtime_ns for file in cache.iterdir()}
        self.assertEqual({file.suffix for file in written}, {".bin"})

        report = self.report(network, "--cache", cache)
        self.assertGreater(report["transfer_microseconds"], 0)
        self.assertEqual({file: file.stat().st_mtime_ns for file in cache.iterdir()}, written)

    def test_mobilenet_v2_needs_few_programs(self) -> None:
        if not os.environ.get("LATHE_TEST_DATA"):
            self.skipTest("set LATHE_TEST_DATA to a folder that holds networks/")
        network = Path(os.environ["LATHE_TEST_DATA"], "networks/mobilenet_v2_u8.safetensors")
        for layout in ("nhwc", "nchw"):
            report = self.report(network, "--layout", layout)
            self.assertEqual([layer["correct"] for layer in report["layers"]], [True] * 66)
            self.assertEqual(report["classes"][0]["index"], 283)
            self.assertIn(report["programs"], range(1, 13))
