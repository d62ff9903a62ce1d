"""Fetches the peers, builds this folder's programs and runs them under qemu. As a script, it only fetches."""

import argparse
import fcntl
import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Optional

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build/compare-arm"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lathe-arm"
PEERS = CACHE / "peers"

PEER_PACKAGES = {"ACL": "libarm-compute20", "XNNPACK": "libxnnpack0"}
# Debian's own revision stays open, as its archive keeps only the last.
PACKAGE_VERSIONS = {
    "libarm-compute20": "20.08+dfsg-*",
    "libarm-compute-dev": "20.08+dfsg-*",
    "libxnnpack0": "0.0~git20220216.ae108ef-*",
    "libxnnpack-dev": "0.0~git20220216.ae108ef-*",
    "libpthreadpool0": "0.0~git20210507.1787867-*",
    "libpthreadpool-dev": "0.0~git20210507.1787867-*",
    "libcpuinfo0": "0.0~git20220617.082deff-*",
}

TYPES = ["F32", "F16", "QASYMM8", "QASYMM8_SIGNED"]
ARCHITECTURES = {"baseline": "armv8-a", "dotprod": "armv8.2-a+dotprod", "i8mm": "armv8.2-a+dotprod+i8mm"}
# The first rejects every instruction beyond Armv8.0. With SVE, the C library would copy memory in other ways.
QEMU_CPUS = {"baseline": "cortex-a72", "dotprod": "neoverse-n1", "i8mm": "max,sve=off,pauth=off"}

# The peers choose kernels by these files, and would otherwise see the host's. For a core that it does not know,
# XNNPACK takes the kernels without prefetches or split loads, which execute the fewest instructions.
BOARD_FILES = {
    "proc/cpuinfo": "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0x000\nCPU revision\t: 0\n\n",
    **{f"sys/devices/system/cpu/{name}": "0\n" for name in ("kernel_max", "possible", "present", "online")},
}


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


def fetch_peers() -> str:
    """Unpacks Debian's arm64 packages into the cache, through an apt state of its own. Returns their versions."""
    versions = PEERS / "versions"
    if versions.exists():
        return versions.read_text()
    if not shutil.which("apt-get"):
        sys.exit("the peers are Debian 12's packages, and this system has no apt-get")
    print(f"unpacking ACL and XNNPACK into {PEERS}", file=sys.stderr)
    shutil.rmtree(PEERS, ignore_errors=True)
    for name, text in BOARD_FILES.items():
        (PEERS / name).parent.mkdir(parents=True, exist_ok=True)
        (PEERS / name).write_text(text)
    (PEERS / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    with tempfile.TemporaryDirectory() as temporary:
        state = Path(temporary)
        (state / "lists/partial").mkdir(parents=True)
        (state / "status").touch()
        options = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": state}
        options |= {"Dir::State::status": state / "status", "Dir::Cache": state}
        apt = ["apt-get", *(f"-o{key}={value}" for key, value in options.items())]
        run(*apt, "update")
        run(*apt, "download", *(f"{name}={version}" for name, version in PACKAGE_VERSIONS.items()), cwd=state)
        found = {}
        for package in state.glob("*.deb"):
            run("dpkg-deb", "--extract", package, PEERS)
            found[package.name.split("_")[0]] = run("dpkg-deb", "--field", package, "Version").strip()
    header = PEERS / "usr/include/aarch64-linux-gnu/arm_compute/core/utils/misc/Requires.h"
    header.write_text(header.read_text().replace("requires", "requires_"))  # A namespace's name; a keyword in C++20.
    versions.write_text(", ".join(f"{peer} {found[package]}" for peer, package in PEER_PACKAGES.items()))
    return versions.read_text()


def build(targets: list[str]) -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (BUILD / "build.ninja").exists():
            settings = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_CXX_FLAGS_RELEASE": "-O2", "LATHE_ARM_PEERS": PEERS}
            settings |= {"CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/toolchains/aarch64.cmake", "CMAKE_EXE_LINKER_FLAGS": ""}
            run("cmake", "-S", HERE, "-B", BUILD, "-GNinja", *(f"-D{key}={value}" for key, value in settings.items()))
        source, plugin = HERE / "counter_plugin.cpp", BUILD / "counter_plugin.so"
        if not plugin.exists() or plugin.stat().st_mtime < source.stat().st_mtime:
            run("g++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", plugin)
        run("cmake", "--build", BUILD, "--parallel", jobs(), "--target", *targets)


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


def emulated(program: str, isa: str = "baseline", counted: bool = True) -> list[str]:
    """The command that runs a built program. LATHE_QEMU may name another qemu."""
    qemu = shlex.split(os.environ.get("LATHE_QEMU", "qemu-aarch64"))
    plugin = ["-plugin", str(BUILD / "counter_plugin.so")] if counted else []
    return [*qemu, "-cpu", QEMU_CPUS[isa], "-L", str(PEERS), *plugin, str(BUILD / "bin" / program)]


if __name__ == "__main__":
    fetch_peers()
