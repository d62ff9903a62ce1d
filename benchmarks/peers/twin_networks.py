"""Well-known networks with seeded weights, each as a .tflite model and as an ONNX model that computes the same."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Optional, Protocol, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from onnx_graph import OnnxGraph
from tflite_graph import Array, Graph, Range, Tensor

NONE, RELU, RELU6 = (getattr(schema.ActivationFunctionType, name) for name in ("NONE", "RELU", "RELU6"))


@dataclass(frozen=True)
class Value:
    tensor: Tensor  # In NHWC.
    name: str  # In the ONNX model, which is NCHW.
    side: int
    channels: int


def unsigned_coding(tensor: Tensor) -> tuple[float, int]:
    assert tensor.quantization is not None
    return float(np.asarray(tensor.quantization[0])), int(np.asarray(tensor.quantization[1])) + 128


class Twins:
    """In F32; or given each layer's range, in signed 8 bits with a scale for each channel, as converters write them."""

    def __init__(self, build: Callable[["Twins", Value], Value], spans: Optional[list[Range]] = None) -> None:
        self.spans = spans
        self.tflite, self.onnx = Graph("int8" if spans else "float32"), OnnxGraph()
        tensor = self.tflite.input(1, 224, 224, 3, span=(-2, 2))
        image = self.tflite.inputs[0].transpose(0, 3, 1, 2)
        name = self.onnx.input(image.view(np.uint8) ^ 128 if spans else image)
        self.output = build(self, Value(tensor, name, 224, 3))

    def measure_spans(self) -> list[Range]:
        interpreter = Interpreter(model_content=self.tflite.encode())
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, self.tflite.inputs[0])
        interpreter.invoke()
        return [(float(y.min()), float(y.max())) for y in map(interpreter.get_tensor, self.tflite.graph.outputs)]

    def encode(self) -> tuple[bytes, bytes]:
        self.tflite.graph.outputs = [self.output.tensor.index]
        return self.tflite.encode(), self.onnx.encode(self.output.name, np.uint8 if self.spans else np.float32)

    def read(self, x: Value) -> str:
        return self.onnx.dequantize(x.name, *unsigned_coding(x.tensor)) if self.spans else x.name

    def next_span(self) -> Range:
        return self.spans[len(self.tflite.graph.operators)] if self.spans else (0, 1)

    def finish(self, tensor: Tensor, name: str, side: int, channels: int, activation: int = NONE) -> Value:
        self.tflite.graph.tensors[tensor.index].shape = [1, side, side, channels]
        if self.spans:  # The range holds the clamp.
            name = self.onnx.quantize(name, *unsigned_coding(tensor))
        elif activation == RELU:
            name = self.onnx.node("Relu", name)
        elif activation == RELU6:
            name = self.onnx.node("Clip", name, *(self.onnx.constant(bound, np.float32) for bound in (0, 6)))
        return Value(tensor, name, side, channels)

    def weights(self, x: Value, oihw: Array, order: tuple[int, ...]) -> tuple[list[Tensor], list[str]]:
        """The filter, which LiteRT gets in that `order`, and a bias."""
        bias = self.tflite.random.uniform(-0.1, 0.1, len(oihw)).astype(np.float32)
        if not self.spans:
            tensors = [self.tflite.constant(oihw.transpose(order)), self.tflite.constant(bias)]
            return tensors, [self.onnx.constant(oihw), self.onnx.constant(bias)]
        scales, zeros = np.abs(oihw).max((1, 2, 3)) / 127, [0] * len(oihw)
        sum_scales = scales * unsigned_coding(x.tensor)[0]
        stored = np.rint(oihw / scales.reshape(-1, 1, 1, 1)).astype(np.int8)
        offsets = np.rint(bias / sum_scales).astype(np.int32)
        tensors = [
            self.tflite.constant(stored.transpose(order), (scales, zeros), order.index(0)),
            self.tflite.constant(offsets, (sum_scales, zeros)),
        ]
        return tensors, [self.onnx.weights(stored, scales), self.onnx.weights(offsets, sum_scales)]

    @staticmethod
    def same_window(x: Value, size: int, stride: int) -> tuple[int, dict[str, object]]:
        side = -(-x.side // stride)
        total = max((side - 1) * stride + size - x.side, 0)
        pads = [total // 2] * 2 + [total - total // 2] * 2
        return side, {"kernel_shape": [size, size], "strides": [stride, stride], "pads": pads}

    def convolve(self, x: Value, channels: int, size: int = 1, stride: int = 1, activation: int = NONE) -> Value:
        """Without `channels` it is depthwise."""
        shape = (channels, x.channels, size, size) if channels else (x.channels, 1, size, size)
        deviation = np.sqrt((2 if activation else 0.5) / np.prod(shape[1:]))
        oihw = self.tflite.random.normal(0, deviation, shape).astype(np.float32)
        tensors, names = self.weights(x, oihw, (0, 2, 3, 1) if channels else (1, 2, 3, 0))
        kind, options = ("CONV_2D", "Conv2D") if channels else ("DEPTHWISE_CONV_2D", "DepthwiseConv2D")
        fields = {"strideH": stride, "strideW": stride, "fusedActivationFunction": activation}
        fields |= {} if channels else {"depthMultiplier": 1}
        tensor = self.tflite.layer(kind, [x.tensor, *tensors], self.next_span(), options, "", **fields)
        side, window = self.same_window(x, size, stride)
        name = self.onnx.node("Conv", self.read(x), *names, group=x.channels // shape[1], **window)
        return self.finish(tensor, name, side, shape[0], activation)

    def add(self, a: Value, b: Value, activation: int = NONE) -> Value:
        span = self.next_span()
        tensor = self.tflite.layer("ADD", [a.tensor, b.tensor], span, "Add", fusedActivationFunction=activation)
        return self.finish(tensor, self.onnx.node("Add", self.read(a), self.read(b)), a.side, a.channels, activation)

    def max_pool(self, x: Value) -> Value:
        fields = {"filterHeight": 3, "filterWidth": 3, "strideH": 2, "strideW": 2}
        tensor = self.tflite.layer("MAX_POOL_2D", [x.tensor], x.tensor, "Pool2D", "", **fields)
        side, window = self.same_window(x, 3, 2)
        return self.finish(tensor, self.onnx.node("MaxPool", self.read(x), **window), side, x.channels)

    def classify(self, x: Value) -> Value:
        fields = {"filterHeight": x.side, "filterWidth": x.side, "strideH": x.side, "strideW": x.side}
        tensor = self.tflite.layer("AVERAGE_POOL_2D", [x.tensor], x.tensor, "Pool2D", "", **fields)
        mean = self.finish(tensor, self.onnx.node("GlobalAveragePool", self.read(x)), 1, x.channels)
        return self.convolve(mean, 1000)


class HasChannels(Protocol):
    @property
    def channels(self) -> int: ...


V = TypeVar("V", bound=HasChannels)


class Builder(Protocol[V]):
    def convolve(self, x: V, channels: int, size: int = 1, stride: int = 1, activation: int = NONE) -> V: ...
    def add(self, a: V, b: V) -> V: ...
    def classify(self, x: V) -> V: ...


def mobilenet_v2(net: Builder[V], x: V) -> V:
    x = net.convolve(net.convolve(net.convolve(x, 32, 3, 2, RELU6), 0, 3, 1, RELU6), 16)
    for channels, blocks, stride in (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        for block in range(blocks):
            y = net.convolve(x, 6 * x.channels, activation=RELU6)
            y = net.convolve(net.convolve(y, 0, 3, 1 if block else stride, RELU6), channels)
            x = net.add(x, y) if block else y
    return net.classify(net.convolve(x, 1280, activation=RELU6))


def resnet(stages: tuple[int, ...], bottleneck: bool) -> Callable[[Twins, Value], Value]:
    def build(net: Twins, x: Value) -> Value:
        x = net.max_pool(net.convolve(x, 64, 7, 2, RELU))
        for stage, blocks in enumerate(stages):
            inner, outer = 64 << stage, (256 if bottleneck else 64) << stage
            for block in range(blocks):
                stride = 2 if stage and not block else 1
                shortcut = x if x.channels == outer else net.convolve(x, outer, 1, stride)
                y = net.convolve(net.convolve(x, inner, activation=RELU) if bottleneck else x, inner, 3, stride, RELU)
                x = net.add(net.convolve(y, outer, 1 if bottleneck else 3), shortcut, RELU)
        return net.classify(x)

    return build


NETWORKS: dict[str, Callable[[Twins, Value], Value]] = {
    "MobileNetV2": mobilenet_v2,
    "ResNet-18": resnet((2, 2, 2, 2), bottleneck=False),
    "ResNet-50": resnet((3, 4, 6, 3), bottleneck=True),
}
