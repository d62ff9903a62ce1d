"""Layers and networks with seeded data, in NHWC and real values. numpy computes every tensor as it is added."""

from dataclasses import dataclass, field
from typing import Optional

import numpy as np
from layers import Layer
from numpy.lib.stride_tricks import sliding_window_view
from tflite_graph import Array
from twin_networks import NONE, RELU6, mobilenet_v2

REDUCTIONS = {"reduce_mean": "mean", "reduce_sum": "sum", "reduce_min": "min", "reduce_max": "max"}
EPSILON = 1e-5  # InstanceNormParams's default.


@dataclass(frozen=True, eq=False)
class Value:
    real: Array

    @property
    def channels(self) -> int:
        return int(self.real.shape[3])


@dataclass(frozen=True)
class Window:
    size: tuple[int, int] = (1, 1)
    stride: int = 1
    dilation: int = 1
    same: bool = False  # LiteRT pads in this way or not at all, so every library does.

    @property
    def extents(self) -> list[int]:
        return [(taps - 1) * self.dilation + 1 for taps in self.size]

    def padding(self, shape: tuple[int, ...]) -> list[tuple[int, int]]:
        """Top and bottom, then left and right."""
        totals = [(n - 1) // self.stride * self.stride + extent - n for n, extent in zip(shape[1:3], self.extents)]
        return [(total // 2, total - total // 2) if self.same and total > 0 else (0, 0) for total in totals]

    def cells(self, x: Array, border: float) -> Array:
        """By n, output row, output column, channel, window row and window column."""
        padded = np.pad(x, [(0, 0), *self.padding(x.shape), (0, 0)], constant_values=border)
        windows = sliding_window_view(padded, (1, *self.extents, 1))[..., 0, :, :, 0]
        return windows[:, :: self.stride, :: self.stride, :, :: self.dilation, :: self.dilation]


@dataclass(frozen=True)
class Step:
    op: str
    inputs: list[Value]
    output: Value
    window: Window = field(default_factory=Window)
    weights: Optional[tuple[Array, Array]] = None  # A filter in the order o, h, w, i and a bias; or gamma and beta.
    relu6: bool = False


class Net:
    def __init__(self, *shape: int) -> None:
        self.random = np.random.default_rng(1)
        # It is off centre, so that its zero point allows no short cut.
        self.input = Value(self.random.uniform(-1.5, 2, shape).astype(np.float32))
        self.steps: list[Step] = []

    def append(
        self,
        op: str,
        inputs: list[Value],
        real: Array,
        window: Optional[Window] = None,
        weights: Optional[tuple[Array, Array]] = None,
        relu6: bool = False,
    ) -> Value:
        output = Value((real.clip(0, 6) if relu6 else real).astype(np.float32))
        self.steps.append(Step(op, inputs, output, window or Window(), weights, relu6))
        return output

    def filter(self, op: str, x: Value, outputs: int, window: Window, relu6: bool = False) -> Value:
        shape = (outputs, *window.size, x.channels if op == "conv" else 1)
        ohwi = self.random.normal(0, np.sqrt((2 if relu6 else 0.5) / np.prod(shape[1:])), shape).astype(np.float32)
        bias = self.random.uniform(-0.1, 0.1, outputs).astype(np.float32)
        if op == "conv":
            sums = np.tensordot(window.cells(x.real, 0), ohwi, ((4, 5, 3), (1, 2, 3)))
        else:
            sums = np.einsum("nyxchw,chw->nyxc", window.cells(x.real.repeat(outputs // x.channels, 3), 0), ohwi[..., 0])
        return self.append(op, [x], sums + bias, window, (ohwi, bias), relu6)

    def pool(self, op: str, x: Value, window: Window) -> Value:
        cells = window.cells(x.real, np.nan)
        return self.append(op, [x], np.nanmax(cells, (4, 5)) if op == "maxpool" else np.nanmean(cells, (4, 5)), window)

    def reduce(self, op: str, x: Value, axes: str) -> Value:
        return self.append(op, [x], getattr(x.real, REDUCTIONS[op])(tuple(map("nhwc".index, axes)), keepdims=True))

    def instance_norm(self, x: Value) -> Value:
        """With one gamma and one beta, which is all that ACL has."""
        gamma, beta = np.array([[0.75], [0.25]], np.float32)
        wide = x.real.astype(np.float64)
        normal = (wide - wide.mean((1, 2), keepdims=True)) / np.sqrt(wide.var((1, 2), keepdims=True) + EPSILON)
        return self.append("instnorm", [x], gamma * normal + beta, weights=(gamma, beta))

    # What `mobilenet_v2` builds with.

    def convolve(self, x: Value, channels: int, size: int = 1, stride: int = 1, activation: int = NONE) -> Value:
        window = Window((size, size), stride, same=True)
        return self.filter("conv" if channels else "depthwise", x, channels or x.channels, window, activation == RELU6)

    def add(self, a: Value, b: Value) -> Value:
        return self.append("add", [a, b], a.real + b.real)

    def classify(self, x: Value) -> Value:
        return self.convolve(self.pool("avgpool", x, Window((x.real.shape[1], x.real.shape[2]))), 1000)


def require_supported(layer: Layer) -> None:
    sizes = (layer.n, layer.h, layer.w, layer.c, layer.kh, layer.kw, layer.stride, layer.dilation)
    if min(sizes) < 1 or layer.pad < 0 or (layer.op == "conv" and layer.out_c < 1):
        raise ValueError("a size is missing or under 1")
    if layer.groups > 1 or (layer.op.endswith("pool") and layer.dilation > 1):
        raise ValueError("ACL has neither groups in NHWC nor dilated pools")
    if layer.op == "depthwise" and layer.out_c % layer.c:
        raise ValueError("out_c is not a multiple of c")
    if layer.op in REDUCTIONS and layer.axes not in ("n", "h", "w", "c", "hw"):
        raise ValueError("a reduction is counted over one axis, or over hw")


def net_of(layer: Layer) -> Net:
    """Where SAME padding would give another size than the layer's own does, the input comes padded."""
    if layer.op == "network":
        net = Net(layer.n, layer.h, layer.w, layer.c)
        mobilenet_v2(net, net.input)
        return net
    require_supported(layer)
    sizes, extents = (layer.h, layer.w), Window((layer.kh, layer.kw), dilation=layer.dilation).extents
    outputs = [(size + 2 * layer.pad - extent) // layer.stride + 1 for size, extent in zip(sizes, extents)]
    if min(outputs) < 1:
        raise ValueError("the window is larger than the padded input")
    same = layer.pad > 0 and outputs == [-(-size // layer.stride) for size in sizes]
    window = Window((layer.kh, layer.kw), layer.stride, layer.dilation, same)
    net = Net(layer.n, *(size if same else size + 2 * layer.pad for size in sizes), layer.c)
    if layer.op in REDUCTIONS:
        net.reduce(layer.op, net.input, layer.axes)
    elif layer.op == "instnorm":
        net.instance_norm(net.input)
    elif layer.op.endswith("pool"):
        net.pool(layer.op, net.input, window)
    else:
        net.filter(layer.op, net.input, layer.out_c or layer.c, window)
    return net
