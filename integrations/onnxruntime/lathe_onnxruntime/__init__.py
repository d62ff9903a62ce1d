"""Lathe's kernels as a plug-in execution provider for ONNX Runtime."""

import os
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

import onnxruntime

__all__ = ["NAME", "Node", "Report", "add_provider", "library_path", "report"]

NAME = "LatheExecutionProvider"
_OPTIONS = ("instruction_set", "report", "take")
_registering = threading.Lock()


def library_path() -> Path:
    """The shared library, which a program in any language can load."""
    return Path(__file__).with_name("liblathe_onnxruntime.so")


def _devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]


def add_provider(options: onnxruntime.SessionOptions, **settings: Union[str, "os.PathLike[str]"]) -> None:
    """Sessions with these options give Lathe the nodes that it runs faster. Pass them no list of providers."""
    if unknown := settings.keys() - _OPTIONS:
        raise TypeError(f"add_provider takes {', '.join(_OPTIONS)}, and got {', '.join(sorted(unknown))}")
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
        raise RuntimeError(f"Lathe needs ONNX Runtime 1.23 or later, and this is {onnxruntime.__version__}")
    with _registering:
        if not _devices():
            onnxruntime.register_execution_provider_library(NAME, str(library_path()))
    options.add_provider_for_devices(_devices(), {name: os.fspath(value) for name, value in settings.items()})


@dataclass(frozen=True)
class Node:
    op_type: str
    name: str
    reason: str  # Why it stays with ONNX Runtime. Empty if Lathe took it.


@dataclass(frozen=True)
class Report:
    taken: list[Node]
    left: list[Node]

    def __str__(self) -> str:
        def count(nodes: list[Node]) -> str:
            return ", ".join(f"{number} {kind}" for kind, number in Counter(x.op_type for x in nodes).most_common())

        lines = [
            f"Lathe takes {len(self.taken)} of {len(self.taken) + len(self.left)} nodes: {count(self.taken)}".rstrip(
                ": "
            )
        ]
        for reason in dict.fromkeys(node.reason for node in self.left):
            lines.append(f"It leaves {count([node for node in self.left if node.reason == reason])}: {reason}")
        return "\n".join(lines)

    @classmethod
    def read(cls, path: Union[str, "os.PathLike[str]"]) -> "Report":
        """From the file that the setting `report` names."""
        lines = Path(path).read_bytes().decode(errors="replace").split("\n")[:-1]
        nodes = [Node(*line.split("\t", 2)) for line in lines]
        return cls([node for node in nodes if not node.reason], [node for node in nodes if node.reason])


def report(model: Union[str, bytes, "os.PathLike[str]"], **settings: str) -> Report:
    """Loads a model, and tells which nodes Lathe takes, and why it leaves the others."""
    with tempfile.TemporaryDirectory() as folder:
        options, path = onnxruntime.SessionOptions(), Path(folder, "report.tsv")
        add_provider(options, report=path, **settings)
        onnxruntime.InferenceSession(model, options)
        return Report.read(path)
