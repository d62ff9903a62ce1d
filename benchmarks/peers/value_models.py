"""The layers of the extended suite that look up, test, rank or detect, each as a model of its own."""

from typing import Any, Optional

import numpy as np
from extended_models import Model, OnnxLayer, second_shape
from layers import Layer
from onnx import TensorProto
from tflite_graph import Array, Graph, Tensor

OPERATORS = ("gather", "scatter", "unary", "compare", "select", "cast", "topk", "cumsum", "detect", "nms")
KEEP_VALUES = ("gather", "scatter", "compare", "select", "topk")  # The peers get their 8-bit values as plain bytes.


def draw_boxes(random: np.random.Generator, layer: Layer, count: int) -> Array:
    """Centres and sizes, as lathe-bench draws them."""
    return np.asarray(random.uniform([0, 0, 0.05, 0.05], [1, 1, 0.3, 0.3], (layer.n, count, 4)), np.float32)


def draw_indices(random: np.random.Generator, layer: Layer) -> Array:
    return np.asarray(random.integers(0, getattr(layer, layer.axes), layer.out_c))


class OnnxValues(OnnxLayer):
    def operand(self, shape: list[int], constant: bool = False, positive: bool = False) -> str:
        if not self.quantized:
            low, high = (0.01, 2.0) if positive else (-1.0, 1.0)
            return self.input(self.random.uniform(low, high, shape).astype(np.float32))
        x = self.input(self.random.integers(0, 256, shape, np.uint8))
        return x if self.layer.op in KEEP_VALUES else self.dequantize(x, *self.CODING)

    def model(self) -> Model:
        layer = self.layer
        shape = [getattr(layer, axis) for axis in self.layout]
        x = self.operand([layer.n, layer.w, layer.c] if layer.op == "nms" else shape, positive=layer.is_positive)
        y = self.operator(x, self.layout)
        if self.quantized and layer.op not in KEEP_VALUES:
            y = self.quantize(y, 0.022, 131)
        others: dict[str, Any] = {"compare": np.bool_, "cast": np.int32, "nms": np.int64}
        return self.encode(y, others.get(layer.op, np.uint8 if self.quantized else np.float32)), self.inputs

    def operator(self, x: str, layout: str) -> str:
        layer, node, op = self.layer, self.node, self.layer.op
        shape, axis = [getattr(layer, axis) for axis in layout], layout.find(layer.axes)
        if op == "gather":
            return node("Gather", x, self.input(draw_indices(self.random, layer)), axis=axis)
        if op == "scatter":
            places = np.indices([*shape[:axis], layer.out_c])
            places[axis] = draw_indices(self.random, layer)
            updates = self.operand([*shape[:axis], layer.out_c, *shape[axis + 1 :]])
            return node("ScatterND", x, self.input(np.moveaxis(places, 0, -1)), updates)
        if op == "unary":
            return node("Reciprocal", node("Sqrt", x)) if layer.kind == "rsqrt" else node(layer.kind.title(), x)
        if op == "compare":
            return node(layer.kind.title(), x, self.operand(second_shape(layer, layout)))
        if op == "select":
            return node(
                "Where", self.input(self.random.random(second_shape(layer, layout)) < 0.5), x, self.operand(shape)
            )
        if op == "cast":
            return node("Cast", x, to=TensorProto.INT32)
        if op == "cumsum":
            return node("CumSum", x, self.constant(axis))
        if op == "topk":
            values = node("TopK", x, self.constant([layer.out_c]), axis=axis)
            self.nodes[-1].output.append("indices")
            return values
        limits = self.constant([layer.out_c]), self.constant([0.5], np.float32), self.constant([0], np.float32)
        return node(
            "NonMaxSuppression", self.input(draw_boxes(self.random, layer, layer.c)), x, *limits, center_point_box=1
        )


def litert_operator(g: Graph, layer: Layer) -> Optional[Tensor]:
    op, shape, axis = layer.op, (layer.n, layer.h, layer.w, layer.c), "nhwc".find(layer.axes)
    x = g.input(*shape, span=(0.01, 2) if layer.is_positive else (-1, 1))
    if op == "gather":
        indices = g.input(layer.out_c, span=(0, shape[axis]), dtype="int32")
        return g.layer("GATHER", [x, indices], x, "Gather", axis=axis)
    if op == "unary" and layer.kind != "erf" and g.dtype == "float32":
        return g.layer(layer.kind.upper(), [x], x)
    if op == "compare":
        return g.layer(layer.kind.upper(), [x, g.input(*second_shape(layer, "nhwc"), span=(-1, 1))], x, dtype="bool")
    if op == "select":
        mask = g.input(*second_shape(layer, "nhwc"), span=(0, 1), dtype="bool")
        return g.layer("SELECT_V2", [mask, x, g.input(*shape, span=(-1, 1))], x)
    if op == "cast":
        return g.layer("CAST", [x], x, dtype="int32")
    if op == "cumsum":
        return g.layer("CUMSUM", [x, g.integers(axis)], x, "Cumsum")
    if op == "topk" and layer.axes == "c":
        values = g.layer("TOPK_V2", [x, g.integers(layer.out_c)], x)
        g.more_outputs("int32")
        return values
    return None


def litert_model(layer: Layer, quantized: bool) -> Optional[Model]:
    """In NHWC. None if LiteRT has no such operator."""
    g = Graph("int8" if quantized else "float32")
    if layer.op == "detect":
        boxes = draw_boxes(g.random, layer, layer.w)
        inputs = (
            g.input(*boxes.shape, span=(0, 0.5)),
            g.input(layer.n, layer.w, layer.c, span=(-1, 1)),
            g.constant(boxes[0]),
        )
        limits = {"max_detections": layer.out_c, "max_classes_per_detection": 1, "detections_per_class": 100}
        thresholds = {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.5}
        g.detection(*inputs, num_classes=layer.c, use_regular_nms=layer.kind == "regular", **limits, **thresholds)
    elif litert_operator(g, layer) is None:
        return None
    return g.encode(), g.inputs
