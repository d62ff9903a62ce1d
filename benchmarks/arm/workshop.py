"""Builds this folder's programs, and runs them under qemu."""

import argparse
import fcntl
import io
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Optional

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build/compare-arm"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lathe-arm"
ACL_HEADERS = CACHE / "acl-headers"
GUEST = CACHE / "guest"  # The root of an arm64 system that has Python and the peers.

TYPES = ["F32", "F16", "QASYMM8", "QASYMM8_SIGNED"]
ARCHITECTURES = {
    "baseline": "armv8-a",
    "dotprod": "armv8.2-a+dotprod+fp16",
    "i8mm": "armv8.2-a+dotprod+fp16+i8mm",
}
# Beyond Debian 12's compiler. gcc 15 has no SME without SVE2, whose vectors qemu keeps as short as NEON's.
SME2_ARCHITECTURE = "armv9-a+i8mm+bf16+sme2"
QEMU_CPUS = {
    "baseline": "cortex-a72",
    "dotprod": "neoverse-n1",
    "i8mm": "max,sve=off,sme=off,pauth=off",
    "sme2": "max,sme-default-vector-length=64,sve-default-vector-length=16,pauth=off",
}
CONDA_PACKAGES = ["gxx_impl_linux-aarch64=15.2", "qemu-execve-aarch64=10.2.2"]


def add_list(
    parser: argparse.ArgumentParser, flag: str, choices: list[str], default: Optional[list[str]] = None
) -> None:
    """An option that takes some of `choices`, with commas between them."""

    def parse(text: str) -> list[str]:
        if unknown := [word for word in text.split(",") if word not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(choices)}")
        return text.split(",")

    described = f"some of {','.join(choices)}; by default {','.join(default) if default else 'all'}"
    parser.add_argument(flag, type=parse, default=default or choices, help=described)


def run(*command: object, cwd: Path = HERE) -> str:
    """Returns what a command prints, and ends the script with that if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        shown = "".join(line for line in done.stdout.splitlines(keepends=True) if not line.startswith("block "))
        sys.exit(f"{shown}{done.stderr}failed with status {done.returncode}: {shlex.join(words)}")
    return done.stdout


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def conda_programs() -> Path:
    return Path(run(ROOT / ".ci/conda", "sme2", *CONDA_PACKAGES).strip()) / "bin"


def compiler(isa: str) -> str:
    return str(conda_programs() / "aarch64-conda-linux-gnu-g++") if isa == "sme2" else "aarch64-linux-gnu-g++"


def build(isa: str, targets: list[str]) -> Path:
    """For an instruction set, or for "host". Returns the folder of the programs."""
    settings = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_CXX_FLAGS_RELEASE": "-O2", "LATHE_OPENCL": "OFF"}
    if isa != "host":
        architecture = SME2_ARCHITECTURE if isa == "sme2" else ARCHITECTURES[isa]
        settings |= {
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_SYSTEM_PROCESSOR": "aarch64",
            "CMAKE_CXX_COMPILER": compiler(isa),
            # The host's headers, among them xsimd's, must come after the compiler's own.
            "CMAKE_CXX_FLAGS": f"-march={architecture} -idirafter /usr/include",
            "LATHE_ACL_HEADERS": str(ACL_HEADERS),
            "LATHE_ACL_LIBRARIES": str(GUEST / "acl"),
        }
    options = [f"-D{key}={value}" for key, value in settings.items()]
    folder = BUILD / isa
    with locked(folder):
        configured = folder / "options"
        if not configured.exists() or configured.read_text() != shlex.join(options):
            (folder / "CMakeCache.txt").unlink(missing_ok=True)
            run("cmake", "-S", HERE, "-B", folder, "-GNinja", *options)
            configured.write_text(shlex.join(options))
        run("cmake", "--build", folder, "--parallel", jobs(), "--target", *targets)
    return folder / "bin"


@contextmanager
def also_into_file(name: str, wanted: bool) -> Iterator[None]:
    """What is printed inside also goes to a file in the build folder, if that is wanted."""
    with redirect_stdout(io.StringIO()) as text:
        yield
    print(text.getvalue(), end="")
    if wanted:
        (BUILD / name).write_text(text.getvalue())


def jobs() -> int:
    return int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)


def emulator(isa: str) -> list[str]:
    """The start of a command that runs an AArch64 program."""
    return [str(conda_programs() / "qemu-execve-aarch64"), "-cpu", QEMU_CPUS[isa], "-L", str(GUEST)]
