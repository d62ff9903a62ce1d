"""Writes small network files whose results are worked out here, without Lathe."""

import json
import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any

CODES = {"F32": "f", "I32": "i", "U8": "B", "I8": "b"}


def pack(dtype: str, values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}{CODES[dtype]}", *values)


class NetworkFile:
    """Every 8-bit tensor has the scale 1 and the zero point 0. The first tensor is the input, the last the output."""

    def __init__(self) -> None:
        self.header: dict[str, Any] = {}
        self.tensors: dict[str, Any] = {}
        self.operators: list[dict[str, Any]] = []
        self.data = b""

    def store(self, key: str, dtype: str, shape: list[int], values: Sequence[float]) -> None:
        start = len(self.data)
        self.data += pack(dtype, values)
        self.header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [start, len(self.data)]}

    def tensor(self, dtype: str, shape: list[int], values: Sequence[float] = ()) -> str:
        key = f"t{len(self.tensors)}"
        self.tensors[key] = {"dtype": dtype, "shape": shape}
        if values:
            self.store(key, dtype, shape, values)
        if dtype in ("U8", "I8"):
            self.store(f"{key}.scale", "F32", [1], [1])
            self.store(f"{key}.zero_point", "I32", [1], [0])
        return key

    def layer(
        self,
        kind: str,
        inputs: list[str],
        shape: list[int],
        result: Sequence[float],
        *,
        dtype: str = "",
        **options: object,
    ) -> str:
        dtype = dtype or self.tensors[inputs[0]]["dtype"]
        output = self.tensor(dtype, shape)
        rms = math.sqrt(sum(value * value for value in result) / len(result))
        stats = {"min": min(result), "max": max(result), "mean": sum(result) / len(result), "rms": rms}
        expected = {"crc32": zlib.crc32(pack(dtype, result))} | ({"stats": stats} if dtype == "F32" else {})
        self.operators.append({"type": kind, "inputs": inputs, "output": output, "options": options, **expected})
        return output

    def encode(self) -> bytes:
        """In format 1."""
        ends = {"input": "t0", "output": list(self.tensors)[-1]}
        return self.with_metadata(ends | {"tensors": json.dumps(self.tensors), "operators": json.dumps(self.operators)})

    def encode_for_shipping(self, outputs: Sequence[str]) -> bytes:
        """In format 2, without the checksums and the statistics."""
        layers = [{key: layer[key] for key in ("type", "inputs", "options")} for layer in self.operators]
        lists = {
            "inputs": [{"name": "x", "tensor": "t0"}],
            "outputs": [{"name": key, "tensor": key} for key in outputs],
            "tensors": self.tensors,
            "operators": [new | {"outputs": [old["output"]]} for new, old in zip(layers, self.operators)],
        }
        return self.with_metadata({"format": "2"} | {key: json.dumps(value) for key, value in lists.items()})

    def with_metadata(self, metadata: dict[str, str]) -> bytes:
        header = json.dumps({"__metadata__": metadata} | self.header).encode()
        return struct.pack("<Q", len(header)) + header + self.data


def brightest_channel() -> NetworkFile:
    """An 8-bit classifier of 2x2 pictures. Its classes are blue, green and red, and the stored input is green."""
    file = NetworkFile()
    x = file.tensor("U8", [1, 2, 2, 3], [1, 50, 3, 4, 60, 6, 7, 80, 9, 10, 70, 12])
    reverse = file.tensor("U8", [3, 1, 1, 3], [0, 0, 1, 0, 1, 0, 1, 0, 0])
    bias = file.tensor("I32", [3], [1, 2, 3])
    x = file.layer("CONV_2D", [x, reverse, bias], [1, 2, 2, 3], [4, 52, 4, 7, 62, 7, 10, 82, 10, 13, 72, 13])
    x = file.layer("MAX_POOL_2D", [x], [1, 1, 1, 3], [13, 82, 13], kernel=[2, 2], padding="VALID")
    file.layer("RESHAPE", [x], [1, 3], [13, 82, 13])
    return file


def float_batch() -> NetworkFile:
    """Two images, a constant that broadcasts, a reshape that moves data in NCHW, and a filter without a bias."""
    file = NetworkFile()
    x = file.tensor("F32", [2, 1, 2, 2], [0, 9, 2, 5, 7, 1, 3, 2])
    gamma, beta = file.tensor("F32", [2], [1, 2]), file.tensor("F32", [2], [0, 1])
    x = file.layer("INSTANCE_NORM", [x, gamma, beta], [2, 1, 2, 2], [-1, 3, 1, -1, 1, -1, -1, 3], epsilon=1e-9)
    offset = file.tensor("F32", [2], [0.5, 4])
    x = file.layer("ADD", [x, offset], [2, 1, 2, 2], [0, 6, 1.5, 3, 1.5, 3, 0, 6], activation="RELU6")
    x = file.layer("RESHAPE", [x], [2, 4, 1, 1], [0, 6, 1.5, 3, 1.5, 3, 0, 6])
    weights = file.tensor("F32", [2, 4], [1, 10, 100, 1000, -1, 0, 0, 0])
    y = file.layer("FULLY_CONNECTED", [x, weights, ""], [2, 2], [3210, 0, 6031.5, -1.5])
    file.store(y, "F32", [2, 2], [3210, 0, 6031.5, -1.5])
    return file


def negative() -> NetworkFile:
    """From a picture of 2x1 pixels to one of 4x1: 300 - 1.5 x, so that values leave the range of a pixel."""
    file = NetworkFile()
    x = file.tensor("F32", [1, 1, 2, 3], [0, 50, 101, 150, 200, 250])
    scaled = [0, 75, 151.5, 225, 300, 375]
    x = file.layer("MUL", [x, file.tensor("F32", [], [1.5])], [1, 1, 2, 3], scaled)
    flipped = [300 - value for value in scaled]
    x = file.layer("SUB", [file.tensor("F32", [1], [300]), x], [1, 1, 2, 3], flipped)
    wide = flipped[:3] * 2 + flipped[3:] * 2
    y = file.layer("RESIZE_NEAREST_NEIGHBOR", [x, file.tensor("I32", [2], [1, 4])], [1, 1, 4, 3], wide)
    file.store(y, "F32", [1, 1, 4, 3], wide)
    return file


def identity(height: int, width: int, channels: int) -> NetworkFile:
    """Gives back its 8-bit input."""
    file = NetworkFile()
    shape, zeros = [1, height, width, channels], [0] * (height * width * channels)
    file.layer("RESHAPE", [file.tensor("U8", shape, zeros)], shape, zeros)
    return file


def doubled(kind: str, stored: list[int]) -> NetworkFile:
    """An 8-bit MEAN or REDUCE_MAX that gives 20 and 41, then a sum that expects the `stored` values in their place."""
    file = NetworkFile()
    x = file.tensor("U8", [1, 1, 2, 2], [20, 41, 20, 41])
    x = file.layer(kind, [x, file.tensor("I32", [2], [1, 2])], [1, 2], stored)
    file.store(x, "U8", [1, 2], stored)
    file.layer("ADD", [x, x], [1, 2], [2 * value for value in stored])
    return file


def amplified(stored: list[float]) -> NetworkFile:
    """A float sum that gives 1 and 2 and expects `stored`, then a difference that leaves little but their error."""
    file = NetworkFile()
    x = file.tensor("F32", [2], [0.5, 1])
    total = file.layer("ADD", [x, x], [2], stored)
    file.store(total, "F32", [2], stored)
    errors = [stored[0] - 1, stored[1] - 2]
    file.store(file.layer("SUB", [total, file.tensor("F32", [2], [1, 2])], [2], errors), "F32", [2], errors)
    return file


def greatest(values: list[float], index: int) -> NetworkFile:
    """An ARG_MAX that expects `index`."""
    file = NetworkFile()
    x = file.tensor("F32", [1, len(values)], values)
    y = file.layer("ARG_MAX", [x, file.tensor("I32", [], [-1])], [1], [index], dtype="I32")
    file.store(y, "I32", [1], [index])
    return file
