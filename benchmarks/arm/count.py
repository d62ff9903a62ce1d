#!/usr/bin/env python3
"""Counts the AArch64 instructions that Lathe, ACL and XNNPACK execute on each layer, under qemu, and exits with 1 if
a target is missed or a result of Lathe's is wrong. A count is of the second call on one thread. It is not a time.
"""

import argparse
import csv
import hashlib
import json
import sys
from bisect import bisect_right
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import workshop
from count_report import Case, Count, print_layers, summarize

HEADERS = {
    "conv": "conv2d",
    "depthwise": "depthwise_conv2d",
    "maxpool": "pool2d",
    "avgpool": "pool2d",
    "instnorm": "instance_norm",
    "reduce": "reduce",
}
PEER_SOURCES = ["count_peers.cpp", "acl_routes.cpp", "../peers/xnnpack_operators.cpp"]

Blocks = list[tuple[int, int, int]]  # The address, the length and the runs of each basic block.


def execute(program: str, isa: str, case: Case, workloads: Path, call: str) -> list[tuple[Count, Blocks]]:
    output = workshop.run(*workshop.emulated(program, isa), workloads, case.name, case.type, case.layout, call)
    counts: list[tuple[Count, Blocks]] = []
    blocks: Blocks = []
    for line in output.splitlines():
        if line.startswith("block "):
            address, length, runs = map(int, line.split()[1:])
            blocks.append((address, length, runs))
        elif line.startswith("counted\t"):
            if not blocks:
                sys.exit("the plugin counted nothing: it needs qemu 7.2 to 8.2")
            _, who, method, fault = line.split("\t")
            counts.append((Count(who, method, sum(length * runs for _, length, runs in blocks), fault), blocks))
            blocks = []
    return counts


def program_of(case: Case, isa: str) -> str:
    return f"count-{isa}-{HEADERS[case.op]}-{case.type}-{case.layout}"


def profile(program: str, blocks: Blocks) -> str:
    """The functions that execute the most, each with its busiest blocks."""
    path = workshop.BUILD / "bin" / program
    lines = workshop.run("aarch64-linux-gnu-nm", "--defined-only", "--numeric-sort", "--demangle", path).splitlines()
    symbols = [(int(line[:16], 16), line[19:]) for line in lines if line[17] in "tTwW" and line[19] != "$"]
    starts = [start for start, _ in symbols]
    owner = {address: symbols[bisect_right(starts, address) - 1][1] for address, _, _ in blocks}
    totals: Counter[str] = Counter()
    for address, length, runs in blocks:
        totals[owner[address]] += length * runs
    whole, text = sum(totals.values()), ""
    for function, total in totals.most_common(8):
        if total > whole / 200:
            name = function.replace("lathe::", "").replace("detail::", "").replace("cpu::", "").replace("simd::", "")
            text += f"  {total / whole:6.1%} {name[:170]}\n"
            for address, length, runs in sorted(blocks, key=lambda block: -block[1] * block[2]):
                if owner[address] == function and length * runs > whole / 50:
                    text += f"      {length * runs / whole:6.1%} at {address:#x}: {length} instructions, {runs} runs\n"
    return text


def count_lathe(case: Case, isa: str, options: argparse.Namespace) -> Count:
    program = (workshop.BUILD / "bin" / program_of(case, isa)).read_bytes()
    saved = (
        workshop.BUILD / "counts" / f"{hashlib.sha256(program).hexdigest()[:12]}-{options.call}-{case.geometry}.json"
    )
    if saved.exists() and not options.profile:  # The same program executes the same instructions.
        return Count(*json.loads(saved.read_text()))
    [(count, blocks)] = execute(program_of(case, isa), isa, case, options.workloads, options.call)
    saved.parent.mkdir(exist_ok=True)
    saved.write_text(json.dumps(count))
    if options.profile:
        print(f"{case}, {workshop.BUILD / 'bin' / program_of(case, isa)}\n{profile(program_of(case, isa), blocks)}")
    return count


def cache_file(case: Case, versions: str) -> Path:
    """A peer's counts depend on the layer, its version and the code that calls it."""
    sources = "".join((workshop.HERE / name).read_text() for name in PEER_SOURCES)
    code = hashlib.sha256((versions + "".join(sources.split())).encode()).hexdigest()[:12]
    return workshop.CACHE / "counts" / code / f"{case.geometry}-{case.type}-{case.layout}.json"


def count_peers(cases: list[Case], options: argparse.Namespace, pool: ThreadPoolExecutor) -> dict[Case, list[Count]]:
    versions = workshop.fetch_peers()
    files = {case: cache_file(case, versions) for case in cases}

    def count(case: Case) -> None:
        counts = execute("count-peers", "baseline", case, options.workloads, "second")
        files[case].parent.mkdir(parents=True, exist_ok=True)
        files[case].write_text(json.dumps([count for count, _ in counts]))

    if (missing := [case for case in cases if not files[case].exists()]) and options.only != "lathe":
        print(f"counting the peers on {len(missing)} cases, once", file=sys.stderr)
        workshop.build(["count-peers"])
        list(pool.map(count, missing))
    saved = {case: json.loads(file.read_text()) for case, file in files.items() if file.exists()}
    return {case: [Count(*fields) for fields in counts] for case, counts in saved.items()}


def select_cases(options: argparse.Namespace) -> list[Case]:
    cases = []
    with options.workloads.open(encoding="utf-8-sig", newline="") as file:
        for row, kind, layout in product(csv.DictReader(file), options.type, options.layout):
            name, op = row["name"], row["op"].split("_")[0]
            if op in options.op and any(part in name for part in options.filter):
                geometry = "_".join(f"{key}{cell}" for key, cell in row.items() if cell and key != "name")
                cases.append(Case(op, kind, layout, name, geometry))
    return sorted(cases, key=lambda case: (list(HEADERS).index(case.op), case.type, case.layout != "NHWC"))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    workshop.add_list(parser, "--op", list(HEADERS))
    workshop.add_list(parser, "--type", workshop.TYPES, ["F32", "QASYMM8"])
    workshop.add_list(parser, "--layout", ["NHWC", "NCHW"])
    workshop.add_list(parser, "--isa", list(workshop.ARCHITECTURES))
    parser.add_argument("--filter", type=lambda text: text.split(","), default=[""], help="parts of layers' names")
    parser.add_argument("--workloads", type=Path, default=workshop.HERE.parent / "workloads.csv", help="a CSV file")
    parser.add_argument("--only", choices=("lathe", "peers"), help="count one side; the peers' saved counts are used")
    parser.add_argument("--quick", action="store_true", help="count Lathe's first call, in half the time")
    parser.add_argument("--profile", action="store_true", help="show where Lathe executes its instructions")
    parser.add_argument("--write", action="store_true", help="also put the tables into build/compare-arm/counts.md")
    options = parser.parse_args()
    options.workloads = options.workloads.resolve()
    options.call = "first" if options.quick else "second"
    return options


def main() -> int:
    options = parse_options()
    if not (cases := select_cases(options)):
        sys.exit("no layer matches")
    # The dot instructions concern 8-bit convolution and depthwise alone.
    runs = [
        (case, isa)
        for case, isa in product(cases, options.isa)
        if isa == "baseline" or (case.type.startswith("Q") and case.op in ("conv", "depthwise"))
    ]
    with ThreadPoolExecutor(workshop.jobs()) as pool:
        peers = count_peers([case for case in cases if case.type in ("F32", "QASYMM8")], options, pool)
        if options.only == "peers":
            for case, counts in peers.items():
                print("".join(f"{case}: {c.who} {c.method} {c.instructions} {c.fault}\n" for c in counts), end="")
            return 0
        if not runs:
            sys.exit("dotprod and i8mm are counted for 8-bit conv and depthwise alone")
        workshop.build(sorted({program_of(case, isa) for case, isa in runs}))
        lathe = dict(zip(runs, pool.map(lambda run: count_lathe(run[0], run[1], options), runs)))
    compiler = workshop.run("aarch64-linux-gnu-g++", "-dumpfullversion").strip()
    with workshop.also_into_file("counts.md", options.write):
        print(f"Executed instructions, not times. Lathe: gcc {compiler} at -O2, its {options.call} call.")
        print(f"Peers: {workshop.fetch_peers()}, on baseline AArch64.")
        met, layers = summarize(cases, lathe, peers)
        print()
        print_layers(layers, peers)
    wrong = [f"Lathe is WRONG on {case} {isa}: {count.fault}" for (case, isa), count in lathe.items() if count.fault]
    print(*wrong, "every target is met" if met else "a target is MISSED", sep="\n")
    return 0 if met and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
