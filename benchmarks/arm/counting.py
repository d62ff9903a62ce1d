"""What counting Lathe and counting the peers share: a case, the plugin's output, and the store of earlier counts."""

import hashlib
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Optional

import workshop
from case_files import TypedNet
from count_report import Count
from layers import Layer

Blocks = list[tuple[int, int, int]]  # The address, the length and the runs of each basic block.


def digest(*parts: object) -> str:
    sums = hashlib.sha256()
    for part in parts:
        sums.update(part if isinstance(part, bytes) else repr(part).encode())
    return sums.hexdigest()[:24]


@dataclass(eq=False)
class Case:
    layer: Layer
    type: str
    net: TypedNet
    folder: Path  # Its own, for the files that go to the programs and come back.
    contents: str = field(init=False)

    def __post_init__(self) -> None:
        data = self.net.as_case()
        self.file.write_bytes(data)
        self.contents = digest(data)

    @property
    def file(self) -> Path:
        return self.folder / "case"


class Call(NamedTuple):
    blocks: Blocks
    refused: bool
    remark: str

    @property
    def instructions(self) -> int:
        return sum(length * runs for _, length, runs in self.blocks)


def count_calls(isa: str, command: Sequence[object], environment: Sequence[str] = ()) -> list[Call]:
    """A counted program ends each call with a line that starts with `done` or `refused`."""
    settings = [word for setting in environment for word in ("-E", setting)]
    plugin = workshop.BUILD / "host/bin/libcounter.so"
    calls: list[Call] = []
    blocks: Blocks = []
    for line in workshop.run(*workshop.emulator(isa), "-plugin", plugin, *settings, *command).splitlines():
        word, _, rest = line.partition(" ")
        if word == "block":
            address, length, runs = map(int, rest.split())
            blocks.append((address, length, runs))
        elif word in ("done", "refused"):
            if word == "done" and not blocks:
                sys.exit("the plugin counted nothing")
            calls.append(Call(blocks, word == "refused", rest))
            blocks = []
    return calls


def recall(file: Path) -> Optional[Count]:
    return Count(*json.loads(file.read_text())) if file.exists() else None


def remember(file: Path, count: Count) -> Count:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(count))
    return count
