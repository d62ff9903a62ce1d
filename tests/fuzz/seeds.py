"""Writes the fuzzers' first inputs into the current folder, under corpus/READER/."""

import struct
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
sys.path.append(str(BENCHMARKS / "tests"))

import network_file  # noqa: E402


def workloads() -> list[bytes]:
    """Each built-in layer alone under its header, and one as a spreadsheet saves it."""
    seeds = ['\ufeffTitle\r\nName;Op;H;W;C\r\n;;\r\n"a ""b""";instnorm;2;2,0;+2\r\n'.encode()]
    for path in sorted(BENCHMARKS.glob("workloads*.csv")):
        header, *rows = path.read_bytes().splitlines(keepends=True)
        seeds += [header + row for row in rows]
    return seeds


def networks() -> list[bytes]:
    """Each as it is stored, and with a line end in place of its header's size."""
    seeds = []
    for file in (network_file.brightest_channel(), network_file.float_batch(), network_file.negative()):
        for whole in (file.encode(), file.encode_for_shipping([layer["output"] for layer in file.operators[-2:]])):
            end = 8 + struct.unpack_from("<Q", whole)[0]
            seeds += [whole, whole[8:end] + b"\n" + whole[end:]]
    return seeds


def main() -> None:
    tuning = b"lathe-tuning 1\ndevice GPU\nconv2d F16 NHWC 12 7 10 1 = direct 32\nreduce Q8 NCHW 1 9 1 1 = team 16\n"
    corpora = {"workloads": workloads(), "network": networks(), "tuning": [tuning], "cache": [b"binary"]}
    for reader, seeds in corpora.items():
        folder = Path("corpus", reader)
        folder.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds):
            (folder / f"seed-{index}").write_bytes(seed)


if __name__ == "__main__":
    main()
