"""Runs clang-tidy on all the C++, a folder to a unit: reading the standard library and the other dependencies is most
of a unit's cost. A folder that needs other checks or flags has a .clang-tidy of its own. Arguments select the units
whose name holds one of them.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("LATHE_BUILD_DIR", ROOT / "build/release"))
UNITS = ROOT / "build/tidy"  # Under the root, whose .clang-tidy a folder's own inherits.
ACL = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lathe-arm/acl-headers")
PROVIDER = (
    f"-I{ROOT}/integrations/onnxruntime/src",
    f"-isystem{os.environ.get('LATHE_ONNXRUNTIME')}/include/onnxruntime/core/session",
    "-DENTRY_POINT=lathe_entry_point",
)
ENTRY_POINT = re.compile(r"\bint (main|LLVMFuzzerTestOneInput)\(")


@dataclass(frozen=True)
class Unit:
    name: str
    files: list[Path]
    flags: tuple[str, ...] = ("-march=native",)

    def config(self) -> Path:
        """The nearest to its files."""
        candidates = (folder / ".clang-tidy" for folder in (*self.files[0].parents, ROOT))
        return next(file for file in candidates if file.exists())


def common_flags() -> list[str]:
    """Every include folder, definition and warning of the build. A macro with several values gets its first."""
    flags: dict[str, str] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        for word in words:
            if word.startswith(("-I", "-isystem", "-D", "-W", "-std")):
                flags.setdefault(word.partition("=")[0] if word.startswith("-D") else word, word)
    del flags["-DLATHE_PORTABLE_SIMD"]
    del flags["-DLATHE_MODEL_NCHW"]  # It instantiates the same templates again.
    gcc = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()  # For omp.h.
    return [*flags.values(), f"-idirafter{ACL}", f"-idirafter{gcc}"]


def source_units() -> list[Unit]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp"]
    folders: dict[str, list[Path]] = defaultdict(list)
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        folders[str(Path(name).parent)].append(ROOT / name)
    units = []
    for folder, files in folders.items():
        if folder.startswith("integrations/"):
            units.append(Unit(folder, files, PROVIDER))
            continue
        # A unit holds one entry point. That comes first, as it may configure a header that the others include too.
        mains = [file for file in files if ENTRY_POINT.search(file.read_text())]
        units.append(Unit(folder, mains[:1] + [file for file in files if file not in mains]))
        units += [Unit(f"{folder}/{file.stem}", [file]) for file in mains[1:]]
    return units


def library_units() -> list[Unit]:
    """Templates are checked where they are instantiated. F16 and the signed type add no code of their own."""
    instances = BUILD / "generated/instances"
    shutil.rmtree(UNITS / "instances", ignore_errors=True)
    shutil.copytree(instances, UNITS / "instances")
    cpu = sorted((UNITS / "instances").glob("cpu/*.cpp"))
    for file in cpu:
        file.write_text(re.sub(r".*(F16|_SIGNED).*\n", "", file.read_text()))
    convolutions = [file for file in cpu if file.stem.endswith("convolutions")]
    headers = [ROOT / "include/lathe/cpu.hpp"]
    return [
        Unit("cpu/convolutions", convolutions),
        Unit("cpu/others", [file for file in cpu if file not in convolutions]),
        Unit("cpu/neon", headers, ("--target=aarch64-linux-gnu", "-march=armv8.6-a+fp16")),
        Unit("reference and opencl", sorted(instances.glob("*/all.cpp"))),
        Unit("test suites", [BUILD / "tests/opencl_suite.cpp"]),
    ]


def check(unit: Unit, flags: list[str]) -> bool:
    source = UNITS / f"{unit.name.replace('/', '_').replace(' ', '_')}.cpp"
    source.write_text("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in unit.files))
    start = time.monotonic()
    command = ["clang-tidy-22", "--quiet", f"--config-file={unit.config()}", str(source), "--"]
    done = subprocess.run([*command, *flags, *unit.flags], capture_output=True, text=True, check=False)
    findings = done.stdout + done.stderr if done.returncode else ""
    print(
        f"{findings}{unit.name}: {'FAILED' if done.returncode else 'clean'}, {time.monotonic() - start:.0f} s",
        flush=True,
    )
    return done.returncode == 0


def main() -> int:
    wanted = sys.argv[1:] or [""]
    units = [unit for unit in library_units() + source_units() if any(part in unit.name for part in wanted)]
    flags = common_flags()
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))) as pool:
        verdicts = list(pool.map(lambda unit: check(unit, flags), units))
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
