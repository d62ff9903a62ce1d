"""Holds instruction counts against the targets, and prints them as Markdown tables."""

from itertools import groupby
from statistics import geometric_mean
from typing import NamedTuple

# The least geometric mean of (the best peer's count / Lathe's) on baseline AArch64, in each type and layout.
TARGETS = {"conv": 1.0, "depthwise": 1.1, "maxpool": 1.2, "avgpool": 1.2, "reduce": 1.2, "instnorm": 2.0}
LAYER_FLOOR = 0.75
# 8-bit convolution must execute less than this share of the baseline's instructions.
SHARE_LIMITS = {"dotprod": 0.45, "i8mm": 0.30}


class Case(NamedTuple):
    op: str
    type: str
    layout: str
    name: str
    geometry: str

    def __str__(self) -> str:
        return f"{self.name} {self.type} {self.layout}"


class Count(NamedTuple):
    who: str
    method: str
    instructions: int
    fault: str


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    """Leaves out the columns that are empty."""
    columns = [[title, *cells] for title, *cells in zip(heading, *rows) if any(cells)]
    lines = [list(line) for line in zip(*([cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns))]
    if lines:
        lines.insert(1, ["-" * len(title) for title in lines[0]])
        print("".join(f"\n| {' | '.join(line)} |" for line in lines))


def fewest(counts: list[Count], who: str) -> list[Count]:
    """A peer's best method among those that give the right result, if it has one."""
    return sorted((c for c in counts if c.who == who and not c.fault), key=lambda c: c.instructions)[:1]


def summarize(
    cases: list[Case], lathe: dict[tuple[Case, str], Count], peers: dict[Case, list[Count]]
) -> tuple[bool, list[list[str]]]:
    """Prints the means and the losses. Returns whether every target that the cases bear on is met, and a row for each
    case.
    """
    ratios: dict[Case, float] = {}
    shares: dict[tuple[Case, str], float] = {}
    layer_rows = []
    for case in cases:
        best = [fewest(peers.get(case, []), who) for who in ("ACL", "XNNPACK")]
        ours = lathe.get((case, "baseline"))
        if ours and any(best):
            ratios[case] = min(count.instructions for counts in best for count in counts) / ours.instructions
        row = [case.name, case.type, case.layout]
        row += ["".join(f"{count.instructions:,} {count.method}" for count in counts) for counts in best]
        row += [f"{ours.instructions:,} {ours.method}" if ours else "", f"{ratios[case]:.2f}" if case in ratios else ""]
        for isa in SHARE_LIMITS:
            count = lathe.get((case, isa))
            row.append(f"{count.instructions:,}" if count else "")
            if count and ours:
                shares[case, isa] = count.instructions / ours.instructions
                row[-1] += f" ({shares[case, isa]:.0%})"
        layer_rows.append(row)

    rows, missed = [], 0
    for (op, kind, layout), members in groupby(cases, key=lambda case: case[:3]):
        group, row, misses = list(members), [op, kind, layout, "", "", "", ""], []
        if compared := {case.name: ratios[case] for case in group if case in ratios}:
            mean, worst = geometric_mean(compared.values()), min(compared, key=compared.__getitem__)
            row[3:] = (
                f"{len(compared)} of {len(group)}",
                f"{mean:.2f}",
                f"{TARGETS[op]}",
                f"{compared[worst]:.2f} {worst}",
            )
            misses += ["mean"] * (mean < TARGETS[op]) + ["floor"] * (compared[worst] < LAYER_FLOOR)
        for isa, limit in SHARE_LIMITS.items():
            known = [shares[case, isa] for case in group if (case, isa) in shares]
            row.append(f"{geometric_mean(known):.1%}" if known else "")
            misses += [isa] * (op == "conv" and bool(known) and geometric_mean(known) >= limit)
        rows.append([*row, ", ".join(misses)])
        missed += len(misses)
    print("\nGeometric means of (the best peer's count / Lathe's), and of Lathe's count as a share of its baseline's:")
    print_table(
        ["Operator", "Type", "Layout", "With a peer", "Ratio", "Target", "Worst", *SHARE_LIMITS, "Missed"], rows
    )
    losses = sorted((ratio, case) for case, ratio in ratios.items() if ratio < 1)
    print(f"\nA peer executes fewer on {len(losses)} of {len(ratios)} cases:")
    print_table(["Case", "Ratio"], [[str(case), f"{ratio:.2f}"] for ratio, case in losses])
    return not missed, layer_rows


def print_layers(rows: list[list[str]], peers: dict[Case, list[Count]]) -> None:
    print("Each library's count, with its method:")
    print_table(["Layer", "Type", "Layout", "ACL", "XNNPACK", "Lathe", "Ratio", *SHARE_LIMITS], rows)
    for case, counts in peers.items():
        for count in counts:
            if count.fault:
                print(f"\nLeft out: {case}, {count.who} {count.method}: {count.fault}")
