#!/usr/bin/env python3
"""Holds saved times against targets.csv, and exits with 1 if a target is missed.

A ratio is the best peer's time over Lathe's. A file may hold several passes; the fastest counts. An F16 layer meets the
faster of the peers' F16 and F32, since a user could choose either.
"""

import argparse
import csv
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

LAYER_FLOOR = 0.75  # No layer may be under this share of the peer's speed, or of a target that is under 1.


@dataclass(frozen=True)
class Group:
    """The layers of one operator in one type and layout."""

    op: str
    type: str
    layout: str
    target: float
    ratios: dict[str, float]
    without_peer: list[str]

    @property
    def mean(self) -> float:
        return geometric_mean(self.ratios.values())

    @property
    def met(self) -> bool:
        if self.without_peer:
            return False
        return self.mean >= self.target and min(self.ratios.values()) >= LAYER_FLOOR * min(1, self.target)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return [row for row in csv.DictReader(file) if row["type"] != "type"]


def best_times(rows: list[dict[str, str]]) -> dict[tuple[str, str, str], float]:
    times: dict[tuple[str, str, str], float] = {}
    for row in rows:
        key = row["name"], row["type"], row["layout"]
        times[key] = min(times.get(key, math.inf), float(row["microseconds"]))
    return times


def read_groups(device: str, lathe: Path, peers: Path) -> list[Group]:
    """One for each target that Lathe's file has layers for."""
    rows = read_rows(lathe)
    family = {row["name"]: row["op"].split("_")[0] for row in rows}
    ours, theirs = best_times(rows), best_times(read_rows(peers))
    groups = []
    for target in read_rows(Path(__file__).with_name("targets.csv")):
        if not target[device]:
            continue
        group = Group(target["op"], target["type"], target["layout"], float(target[device]), {}, [])
        rivals = ("F16", "F32") if group.type == "F16" else (group.type,)
        for (name, kind, layout), microseconds in ours.items():
            if (family[name], kind, layout) != (group.op, group.type, group.layout):
                continue
            if times := [theirs[name, rival, layout] for rival in rivals if (name, rival, layout) in theirs]:
                group.ratios[name] = min(times) / microseconds
            else:
                group.without_peer.append(name)
        if group.ratios or group.without_peer:
            groups.append(group)
    return groups


def report(groups: list[Group]) -> bool:
    """Prints the groups and the layers on which a peer is faster. Returns whether every target is met."""
    print(f"{'operator':10}{'type':8}{'layout':7}{'ratio':>6} {'target':>6}  worst layer")
    for group in groups:
        line = f"{group.op:10}{group.type:8}{group.layout:7}"
        if group.without_peer:
            print(f"{line}MISSED: no peer was timed on {', '.join(group.without_peer)}")
            continue
        worst = min(group.ratios, key=group.ratios.__getitem__)
        line += f"{group.mean:5.2f}x {group.target:6.2f}  {group.ratios[worst]:5.2f}x {worst:24}"
        print(line.rstrip() if group.met else f"{line}MISSED")
    losses = sorted((ratio, name, g.type, g.layout) for g in groups for name, ratio in g.ratios.items() if ratio < 1)
    print(f"\nA peer is faster on {len(losses)} of {sum(len(group.ratios) for group in groups)} layers")
    for ratio, name, kind, layout in losses:
        print(f"  {ratio:4.2f}x {name} {kind} {layout}")
    print(f"\n{sum(group.met for group in groups)} of {len(groups)} targets met")
    return bool(groups) and all(group.met for group in groups)


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", choices=("cpu", "gpu"), help="the column of targets.csv")
    parser.add_argument("lathe", type=Path, help="what lathe-bench --format csv printed")
    parser.add_argument("peers", type=Path, help="a CSV file with the columns name, type, layout and microseconds")
    return parser


if __name__ == "__main__":
    arguments = make_parser(__doc__).parse_args()
    sys.exit(0 if report(read_groups(arguments.device, arguments.lathe, arguments.peers)) else 1)
