"""Counts Lathe, checks its results against Reference, and says where its instructions go."""

from bisect import bisect_right
from collections import Counter, defaultdict
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import workshop
from count_report import Count
from counting import Blocks, Case, count_calls, digest, recall, remember

PROGRAMS = {
    "conv": "conv2d",
    "depthwise": "depthwise_conv2d",
    "maxpool": "pool2d",
    "avgpool": "pool2d",
    "instnorm": "instance_norm",
    "reduce": "reduce",
    "network": "network",
}


class Run(NamedTuple):
    case: Case
    isa: str
    sums: str  # An `Accumulation`.

    @property
    def program(self) -> Path:
        name = f"count-{PROGRAMS[self.case.layer.op.split('_')[0]]}-{self.case.type}"
        return workshop.BUILD / self.isa / "bin" / name


def profile(program: Path, blocks: Blocks) -> str:
    """The functions that execute the most, each with its busiest blocks."""
    lines = workshop.run("aarch64-linux-gnu-nm", "--defined-only", "--numeric-sort", "--demangle", program).splitlines()
    symbols = [(int(line[:16], 16), line[19:]) for line in lines if line[17] in "tTwW" and line[19] != "$"]
    starts = [start for start, _ in symbols]
    owner = {address: symbols[bisect_right(starts, address) - 1][1] for address, _, _ in blocks}
    totals: Counter[str] = Counter()
    for address, length, runs in blocks:
        totals[owner[address]] += length * runs
    whole, text = sum(totals.values()), ""
    for function, total in totals.most_common(12):
        if total > whole / 200:
            name = function.replace("lathe::", "").replace("detail::", "").replace("cpu::", "").replace("simd::", "")
            text += f"  {total / whole:6.1%} {name[:170]}\n"
            for address, length, runs in sorted(blocks, key=lambda block: -block[1] * block[2]):
                if owner[address] == function and length * runs > whole / 50:
                    text += f"      {length * runs / whole:6.1%} at {address:#x}: {length} instructions, {runs} runs\n"
    return text


def count_one(run: Run, profiled: bool) -> Count:
    (case, isa, sums), checker = run, workshop.BUILD / "host/bin/check-lathe"
    key = digest(run.program.read_bytes(), checker.read_bytes(), case.contents, workshop.QEMU_CPUS[isa], sums)
    saved = workshop.BUILD / "counts" / f"{key}.json"
    if not profiled and (count := recall(saved)):  # The same program executes the same instructions.
        return count
    arguments = [case.file, sums, case.folder / f"{isa}-{sums}.lathe"]
    [call] = count_calls(isa, [run.program, *arguments])
    algorithms, _, kernel = call.remark.partition(" ")
    fault = workshop.run(checker, *arguments, algorithms).strip()
    if profiled:
        print(f"{case.layer.name}, {sums} sums, {run.program}\n{profile(run.program, call.blocks)}", flush=True)
    return remember(saved, Count("Lathe", kernel, call.instructions, fault))


def count_lathe(runs: list[Run], profiled: bool, pool: Executor) -> dict[Run, Count]:
    targets = defaultdict(set)
    for run in runs:
        targets[run.isa].add(run.program.name)
    for isa, names in targets.items():
        workshop.build(isa, sorted(names))
    return dict(zip(runs, pool.map(lambda run: count_one(run, profiled), runs)))
