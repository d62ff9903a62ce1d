"""What the Python peers share: the workload file and the way to time a call."""

import csv
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BUILT_IN = Path(__file__).parent.parent / "workloads.csv"
EXTENDED = BUILT_IN.with_name("workloads_extended.csv")


@dataclass(frozen=True)
class Layer:
    name: str
    op: str
    h: int
    w: int
    c: int
    n: int = 1
    out_c: int = 0
    kh: int = 1
    kw: int = 1
    stride: int = 1
    pad: int = 0
    dilation: int = 1
    groups: int = 1
    axes: str = ""
    kind: str = ""

    @property
    def is_positive(self) -> bool:
        """Whether its input must be."""
        return self.kind in ("log", "rsqrt", "power") and self.op in ("unary", "eltwise")


def read_layers(path: Path) -> list[Layer]:
    """Unlike lathe-bench, this takes plain CSV alone."""
    layers = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            name, op, axes, kind = (row.pop(key, "") for key in ("name", "op", "axes", "kind"))
            numbers = {key: int(cell) for key, cell in row.items() if cell}
            layers.append(Layer(name, op, axes=axes, kind=kind, **numbers))
    return layers


def fastest(call: Callable[[], object], min_seconds: float) -> float:
    """The fastest of at least two calls, in microseconds."""
    best, calls, start = math.inf, 0, time.perf_counter()
    while calls < 2 or time.perf_counter() - start < min_seconds:
        before = time.perf_counter()
        call()
        best, calls = min(best, time.perf_counter() - before), calls + 1
    return 1e6 * best
