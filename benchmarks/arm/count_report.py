"""Holds instruction counts against the targets, and prints them as Markdown tables."""

from itertools import groupby
from statistics import geometric_mean
from typing import NamedTuple, Optional

# The least of (the best peer's count / Lathe's).
NETWORK_TARGETS = {"F32": 1.1, "F16": 1.05, "QASYMM8": 1.25, "QASYMM8_SIGNED": 1.1}
LAYER_FLOOR = 0.9
# The most of (Lathe's count with SME2 / its fewest with NEON), on 1x1 and 3x3 layers with at least so many channels.
SME2_SHARE = 0.25
SME2_CHANNELS = 16


class Count(NamedTuple):
    who: str
    method: str
    instructions: int
    fault: str

    def __str__(self) -> str:
        return f"{self.instructions / 1e6:.3f} {self.method}".strip()


class Race(NamedTuple):
    """One case against the peers."""

    isa: str
    type: str
    op: str
    name: str
    lathe: Count
    full_sums: Optional[Count]
    peers: list[Count]

    def best(self, who: str = "") -> Optional[Count]:
        """Of one peer or of all, among the methods that give the right result."""
        right = [count for count in self.peers if who in ("", count.who) and not count.fault]
        return min(right, key=lambda count: count.instructions, default=None)

    @property
    def ratio(self) -> Optional[float]:
        return best.instructions / self.lathe.instructions if (best := self.best()) else None

    @property
    def target(self) -> float:
        return NETWORK_TARGETS[self.type] if self.op == "network" else LAYER_FLOOR

    @property
    def verdict(self) -> str:
        return "NO PEER" if self.ratio is None else "MISSED" if self.ratio < self.target else ""


class Share(NamedTuple):
    """One convolution with SME2, against Lathe's own NEON."""

    type: str
    name: str
    window: tuple[int, int]
    channels: int
    neon: Count
    sme2: Count
    full_sums: Optional[Count]

    @property
    def limited(self) -> bool:
        return self.window in ((1, 1), (3, 3)) and self.channels >= SME2_CHANNELS

    @property
    def share(self) -> float:
        return self.sme2.instructions / self.neon.instructions

    @property
    def verdict(self) -> str:
        return "MISSED" if self.limited and self.share > SME2_SHARE else ""


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    """Leaves out the columns that are empty."""
    columns = [[title, *cells] for title, *cells in zip(heading, *rows) if any(cells)]
    lines = [list(line) for line in zip(*([cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns))]
    if lines:
        lines.insert(1, ["-" * len(title) for title in lines[0]])
        print("".join(f"\n| {' | '.join(line)} |" for line in lines))


def print_races(races: list[Race], peers: list[str]) -> None:
    if not races:
        return
    print("\nMillions of instructions, with the method. The ratio is the best peer's count over Lathe's:")
    rows = []
    for race in races:
        counts = [str(count or "") for count in (*map(race.best, peers), race.lathe, race.full_sums)]
        ratio = f"{race.ratio:.2f}" if race.ratio else ""
        rows.append([race.isa, race.type, race.name, *counts, ratio, str(race.target), race.verdict])
    print_table(["Set", "Type", "Case", *peers, "Lathe", "With F32 sums", "Ratio", "Target", "Verdict"], rows)

    means = []
    for group, members in groupby(races, key=lambda race: race[:3]):
        if len(ratios := [race.ratio for race in members if race.ratio]) > 1:
            means.append([*group, str(len(ratios)), f"{geometric_mean(ratios):.2f}"])
    print_table(["Set", "Type", "Operator", "Layers", "Geometric mean"], means)

    left_out = [
        [race.isa, race.type, race.name, f"{count.who} {count.method}", count.fault]
        for race in races
        for count in race.peers
        if count.fault
    ]
    print_table(["Set", "Type", "Case", "Left out", "Why"], left_out)


def print_shares(shares: list[Share]) -> None:
    if not shares:
        return
    print("\nMillions of Lathe's instructions with SME2, and their share of its fewest with NEON:")
    rows = [
        [s.type, s.name, str(s.neon), str(s.sme2), str(s.full_sums or ""), f"{s.share:.1%}"]
        + [f"{SME2_SHARE:.0%}" if s.limited else "", s.verdict]
        for s in shares
    ]
    print_table(["Type", "Layer", "NEON", "SME2", "With F32 sums", "Share", "Limit", "Verdict"], rows)
