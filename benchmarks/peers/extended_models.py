"""Each layer of the extended suite as a model of its own, for the runtimes that have its operator."""

from typing import Any, Optional

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from layers import Layer
from onnx_graph import OnnxGraph
from tflite_graph import Array, Graph, Tensor

Model = tuple[bytes, list[Array]]

# The operator in ONNX and in LiteRT, and the latter's options.
POINTWISE = {
    "relu6": ("Clip", "RELU6", ""),
    "leaky_relu": ("LeakyRelu", "LEAKY_RELU", "LeakyRelu"),
    "hard_swish": ("HardSwish", "HARD_SWISH", ""),
    "swish": ("Sigmoid", "LOGISTIC", ""),
    "gelu": ("Gelu", "GELU", "Gelu"),
    "tanh": ("Tanh", "TANH", ""),
    "add": ("Add", "ADD", "Add"),
    "multiply": ("Mul", "MUL", "Mul"),
    "divide": ("Div", "DIV", "Div"),
    "squared_difference": ("Sub", "SQUARED_DIFFERENCE", ""),
    "prelu": ("PRelu", "PRELU", ""),
    "power": ("Pow", "POW", ""),
    "floor_divide": ("Div", "FLOOR_DIV", ""),
}
# Their output has the input's quantisation.
MOVES = ("resize", "pad", "concat", "to_space", "to_depth", "shuffle", "transpose", "slice", "tile")
PLANAR = (
    "deconv",
    "to_space",
    "to_depth",
    "batchnorm",
    "groupnorm",
    "adaptive_maxpool",
    "adaptive_avgpool",
)  # ONNX has them in NCHW alone.


def second_shape(layer: Layer, layout: str) -> list[int]:
    if layer.op == "matmul":
        return [layer.n, layer.h, *((layer.out_c, layer.c) if layer.kind == "transpose_b" else (layer.c, layer.out_c))]
    sizes = {axis: 1 if axis in layer.axes else getattr(layer, axis) for axis in layout}
    sizes["c"] = layer.out_c - layer.c if layer.op == "concat" else sizes["c"]
    return list(sizes.values())


class OnnxLayer(OnnxGraph):
    CODING = (1 / 128, 121)

    def __init__(self, layer: Layer, quantized: bool, layout: str) -> None:
        super().__init__()
        self.layer, self.quantized, self.layout = layer, quantized, "nhwc" if layer.op == "matmul" else layout
        self.random = np.random.default_rng(1)

    def operand(self, shape: list[int], constant: bool = False, positive: bool = False) -> str:
        stored = self.random.integers(0, 256, shape, np.uint8)
        values = stored if self.quantized else (stored / 128 + (0.01 if positive else -0.999)).astype(np.float32)
        x = self.constant(values) if constant else self.input(values)
        return self.dequantize(x, *self.CODING) if self.quantized else x

    def factors(self, count: int) -> list[str]:
        return [self.constant(self.random.uniform(0.5, 1, self.layer.c), np.float32) for _ in range(count)]

    def moved(self, x: str, *order: int) -> str:
        x = self.node("Transpose", x, perm=order)
        return self.dequantize(self.quantize(x, *self.CODING), *self.CODING) if self.quantized else x

    def model(self) -> Model:
        layer = self.layer
        y = self.operand([getattr(layer, axis) for axis in self.layout], positive=layer.is_positive)
        # The channels of a layer norm must come last.
        home = "nchw" if layer.op in PLANAR else "nhwc" if layer.op == "layernorm" else self.layout
        if home != self.layout:
            y = self.moved(y, *map(self.layout.index, home))
        y = self.operator(y, home)
        if layer.op == "argmax":
            return self.encode(y, np.int64), self.inputs
        if self.quantized:
            y = self.quantize(
                y, *(self.CODING if layer.op in MOVES else (1 / 256, 0) if layer.op == "softmax" else (0.022, 131))
            )
        if home != self.layout:
            y = self.node("Transpose", y, perm=list(map(home.index, self.layout)))
        return self.encode(y, np.uint8 if self.quantized else np.float32), self.inputs

    def operator(self, x: str, layout: str) -> str:
        layer, node, channels = self.layer, self.node, layout.index("c")
        op, kind, spatial = layer.op, layer.kind, np.array([axis in "hw" for axis in layout], np.int64)
        if op == "activate":
            bounds = [self.constant(bound, np.float32) for bound in (0, 6) if kind == "relu6"]
            y = node(POINTWISE[kind][0], x, *bounds)
            return node("Mul", x, y) if kind == "swish" else y
        if op == "eltwise":
            y = node(POINTWISE[kind][0], x, self.operand(second_shape(layer, layout), kind == "prelu"))
            if kind == "floor_divide":
                return node("Floor", y)
            return node("Mul", y, y) if kind == "squared_difference" else y
        if op.startswith("adaptive"):
            strides = [layer.h // layer.kh, layer.w // layer.kw]
            window = [layer.h - (layer.kh - 1) * strides[0], layer.w - (layer.kw - 1) * strides[1]]
            return node("MaxPool" if "max" in op else "AveragePool", x, kernel_shape=window, strides=strides)
        if op == "deconv":
            stored = self.random.integers(-63, 64, (layer.c, layer.out_c, layer.kh, layer.kw), np.int8)
            weights = self.weights(stored, 1 / 128) if self.quantized else self.constant(stored / 128, np.float32)
            return node("ConvTranspose", x, weights, strides=[layer.stride] * 2, pads=[layer.pad] * 4)
        if op == "matmul":
            b = self.operand(second_shape(layer, layout))
            return node("MatMul", x, self.moved(b, 0, 1, 3, 2) if kind == "transpose_b" else b)
        if op == "resize":
            scales = self.constant(1 + (layer.stride - 1) * spatial, np.float32)
            return node("Resize", x, "", scales, mode="linear" if kind == "bilinear" else "nearest")
        if op == "pad":
            return node("Pad", x, self.constant(np.tile(layer.pad * spatial, 2)), mode=kind)
        if op == "concat":
            return node("Concat", x, self.operand(second_shape(layer, layout)), axis=channels)
        if op == "to_space":
            return node("DepthToSpace", x, blocksize=layer.stride, mode=kind.upper())
        if op == "to_depth":
            return node("SpaceToDepth", x, blocksize=layer.stride)
        if op == "shuffle":
            shape, order = [getattr(layer, axis) for axis in layout], list(range(5))
            order[channels : channels + 2] = channels + 1, channels
            x = node("Reshape", x, self.constant([*shape[:channels], layer.groups, -1, *shape[channels + 1 :]]))
            return node("Reshape", node("Transpose", x, perm=order), self.constant(shape))
        if op == "transpose":
            traded = layout.translate(str.maketrans(layer.axes, layer.axes[::-1]))
            return node("Transpose", x, perm=[layout.index(axis) for axis in traded])
        if op == "slice":
            ends = [(layer.out_c or layer.c) if axis == "c" else getattr(layer, axis) for axis in layout]
            steps = self.constant(1 + (layer.stride - 1) * spatial)
            return node("Slice", x, self.constant([0] * 4), self.constant(ends), self.constant([0, 1, 2, 3]), steps)
        if op == "tile":
            return node("Tile", x, self.constant(1 + (layer.stride - 1) * spatial))
        if op == "batchnorm":
            return node("BatchNormalization", x, *self.factors(4))
        if op == "groupnorm":
            return node("GroupNormalization", x, *self.factors(2), num_groups=layer.groups)
        if op == "layernorm":
            return node("LayerNormalization", x, *self.factors(2))
        names = {
            "l2norm": "LpNormalization",
            "softmax": "LogSoftmax" if kind == "log" else "Softmax",
            "argmax": "ArgMax",
        }
        return node(names[op], x, axis=channels)


def litert_operator(g: Graph, x: Tensor, layer: Layer) -> Optional[Tensor]:
    op, kind, span = layer.op, layer.kind, (-2.8, 2.8)
    probability, unit = (0, 255 / 256), (-1, 127 / 128)
    if op == "activate":
        _, name, options = POINTWISE[kind]
        fields: dict[str, Any] = {"alpha": 0.1} if kind == "leaky_relu" else {}
        y = g.layer(name, [x], {"swish": probability, "tanh": unit}.get(kind, span), options, **fields)
        return g.layer("MUL", [x, y], span, "Mul") if kind == "swish" else y
    if op == "eltwise":
        _, name, options = POINTWISE[kind]
        shape = second_shape(layer, "nhwc")
        return g.layer(
            name, [x, g.random_constant(*shape) if kind == "prelu" else g.input(*shape, span=(1, 2))], span, options
        )
    if op == "deconv":
        sizes = [(size - 1) * layer.stride + layer.kh - 2 * layer.pad for size in (layer.h, layer.w)]
        weights, bias = g.weights(x, layer.out_c, layer.kh, layer.kw, layer.c)
        padding = schema.Padding.SAME if layer.pad else schema.Padding.VALID
        inputs = [g.integers([layer.n, *sizes, layer.out_c]), weights, x, bias]
        return g.layer(
            "TRANSPOSE_CONV", inputs, span, "TransposeConv", padding=padding, strideH=layer.stride, strideW=layer.stride
        )
    if op == "matmul":
        b = g.input(*second_shape(layer, "nhwc"))
        return g.layer("BATCH_MATMUL", [x, b], (-30, 30), "BatchMatMul", adjY=kind == "transpose_b")
    if op == "resize":
        name, options = ("BILINEAR", "Bilinear") if kind == "bilinear" else ("NEAREST_NEIGHBOR", "NearestNeighbor")
        size = g.integers([layer.h * layer.stride, layer.w * layer.stride])
        return g.layer(f"RESIZE_{name}", [x, size], x, f"Resize{options}", halfPixelCenters=True)
    if op == "pad":
        inputs = [x, g.integers([[0, 0], [layer.pad] * 2, [layer.pad] * 2, [0, 0]])]
        return g.layer("PAD", inputs, x) if kind == "constant" else g.layer("MIRROR_PAD", inputs, x, "MirrorPad")
    if op == "concat":
        return g.layer("CONCATENATION", [x, g.input(*second_shape(layer, "nhwc"))], x, "Concatenation", axis=3)
    if op == "to_space" and kind == "dcr":
        return g.layer("DEPTH_TO_SPACE", [x], x, "DepthToSpace", blockSize=layer.stride)
    if op == "to_depth":
        return g.layer("SPACE_TO_DEPTH", [x], x, "SpaceToDepth", blockSize=layer.stride)
    if op == "l2norm":
        return g.layer("L2_NORMALIZATION", [x], unit, "L2Norm")
    if op == "softmax" and kind == "log":
        return g.layer("LOG_SOFTMAX", [x], (-255 / 16, 0))
    if op == "softmax":
        return g.layer("SOFTMAX", [x], probability, "Softmax", beta=1.0)
    if op == "argmax":
        return g.layer("ARG_MAX", [x, g.integers(3)], x, "ArgMax", "int32", outputType=schema.TensorType.INT32)
    if op == "transpose":
        traded = "nhwc".translate(str.maketrans(layer.axes, layer.axes[::-1]))
        return g.layer("TRANSPOSE", [x, g.integers(["nhwc".index(axis) for axis in traded])], x, "Transpose")
    if op == "slice":
        ends, steps = [layer.n, layer.h, layer.w, layer.out_c or layer.c], [1, layer.stride, layer.stride, 1]
        return g.layer("STRIDED_SLICE", [x, *map(g.integers, ([0] * 4, ends, steps))], x, "StridedSlice")
    if op == "tile":
        return g.layer("TILE", [x, g.integers([1, layer.stride, layer.stride, 1])], x, "Tile")
    return None


def litert_model(layer: Layer, quantized: bool) -> Optional[Model]:
    """In NHWC. None if LiteRT has no such builtin."""
    g = Graph("int8" if quantized else "float32")
    y = litert_operator(
        g, g.input(layer.n, layer.h, layer.w, layer.c, span=(0.01, 2) if layer.is_positive else (-3, 4)), layer
    )
    if y is None:
        return None
    g.graph.outputs = [y.index]
    return g.encode(), g.inputs
