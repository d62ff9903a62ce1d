"""Compares Lathe with itself: on one thread and two, and on a large tensor and one ten times that."""

import csv
import io
import math
import subprocess
import tempfile
from itertools import product
from pathlib import Path
from statistics import geometric_mean

Case = tuple[str, str, str]  # The layer's name, the type and the layout.
Row = dict[str, str]


def uncached_bytes() -> float:
    """The size of an input that the last-level cache cannot hold."""
    size = subprocess.check_output(["getconf", "LEVEL3_CACHE_SIZE"], text=True).strip()
    return max(48e6, 2 * int(size) if size.isdigit() else 0)


def run(lathe_bench: Path, best: dict[Case, Row], *arguments: object) -> None:
    """Keeps each case's fastest row in `best`."""
    command = [str(lathe_bench), *map(str, arguments), "--format", "csv"]
    for row in csv.DictReader(io.StringIO(subprocess.check_output(command, text=True))):
        case = row["name"], row["type"], row["layout"]
        best[case] = min(best.get(case, row), row, key=microseconds)


def microseconds(row: Row) -> float:
    return float(row["microseconds"])


def show(title: str, ratios: dict[Case, float], higher_is_better: bool) -> None:
    ranked = sorted(ratios, key=ratios.__getitem__, reverse=not higher_is_better)
    if ranked:
        print(f"{title}: {len(ranked)} cases, geometric mean {geometric_mean(ratios.values()):.2f}x; the worst:")
        print("".join(f"  {ratios[case]:5.2f}x {' '.join(case)}\n" for case in ranked[:6]))


def compare_threads(lathe_bench: Path, workloads: Path, passes: int) -> None:
    one: dict[Case, Row] = {}
    two: dict[Case, Row] = {}
    for _ in range(passes):
        for threads, best in ((1, one), (2, two)):
            run(lathe_bench, best, "--workloads", workloads, "--type", "F32,QASYMM8", "--threads", threads)
    gains = {case: microseconds(row) / microseconds(two[case]) for case, row in one.items()}
    long = {case: gains[case] for case, row in one.items() if row["bound"] == "compute" and microseconds(row) > 200}
    show("Two threads' speed over one's, where compute-bound and over 200 us", long, higher_is_better=True)
    show("The same on every layer", gains, higher_is_better=True)


def compare_sizes(lathe_bench: Path, workloads: Path, passes: int) -> None:
    """On the first layer of each operator, in F32."""
    with workloads.open(encoding="utf-8-sig", newline="") as source:
        firsts = {row["op"]: row for row in reversed(list(csv.DictReader(source)))}
    layers = []
    input_bytes = uncached_bytes()
    for row in firsts.values():
        sizes = {axis: int(row.get(axis) or 1) for axis in "nhwc"}
        factor = math.ceil(input_bytes / (4 * math.prod(sizes.values())))
        for axis, times in product("nh", (1, 10)):
            layers.append(
                row | {"name": f"{row['name']}/{axis}/{times}", "n": sizes["n"], axis: sizes[axis] * factor * times}
            )
    best: dict[Case, Row] = {}
    with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="") as file:
        writer = csv.DictWriter(file, list(layers[0]))
        writer.writeheader()
        writer.writerows(layers)
        file.flush()
        for _ in range(passes):
            run(lathe_bench, best, "--workloads", file.name, "--type", "F32")
    costs = {
        (name.removesuffix("/10"), kind, layout): microseconds(row) / microseconds(best[name[:-1], kind, layout])
        for (name, kind, layout), row in best.items()
        if name.endswith("/10")
    }
    show("The cost of ten times the batch or the height", costs, higher_is_better=False)
