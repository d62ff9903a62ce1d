"""Prints the shares of the roofline in a CSV file of lathe-bench. QASYMM8 has no peer on a GPU, so it is held against
Lathe's own floats: convolution must be twice as fast as F32, and the others as fast as F16. Exits with 1 otherwise.
"""

import argparse
import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

TYPES = "F32", "F16", "QASYMM8"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lathe", type=Path)
    groups: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    with parser.parse_args().lathe.open(newline="") as file:
        for row in csv.DictReader(file):
            groups[row["op"].split("_")[0], row["layout"]].append(row)

    print(f"\n{'% of roofline':17}{''.join(f'{kind:>8}' for kind in TYPES)}  QASYMM8's speed")
    missed = 0
    for (op, layout), rows in groups.items():
        shares, times = (
            {kind: geometric_mean(float(row[column]) for row in rows if row["type"] == kind) for kind in TYPES}
            for column in ("roofline_share", "microseconds")
        )
        rival, target = ("F32", 2) if op == "conv" else ("F16", 1)
        ratio = times[rival] / times["QASYMM8"]
        missed += ratio < target
        cells = "".join(f"{shares[kind]:8.0%}" for kind in TYPES)
        print(f"{op:10}{layout:7}{cells}  {ratio:.2f}x {rival}{' MISSED' if ratio < target else ''}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
