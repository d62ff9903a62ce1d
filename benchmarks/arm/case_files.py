"""A `Net` in one type, as case_file.cpp, LiteRT and ONNX Runtime read it. All get the same stored values."""

from dataclasses import dataclass
from typing import Any, Optional

import numpy as np
from cases import Net, Step, Value
from onnx_graph import OnnxGraph
from tflite_graph import Array, Graph, Quantization, Tensor
from twin_networks import NONE, RELU6

DTYPES = {"F32": "float32", "F16": "float16", "QASYMM8": "uint8", "QASYMM8_SIGNED": "int8", "S32": "int32"}
KEEP_CODING = ("maxpool", "avgpool", "reduce_min", "reduce_max")
BUILTINS = {
    "conv": ("CONV_2D", "Conv2D"),
    "depthwise": ("DEPTHWISE_CONV_2D", "DepthwiseConv2D"),
    "add": ("ADD", "Add"),
    "maxpool": ("MAX_POOL_2D", "Pool2D"),
    "avgpool": ("AVERAGE_POOL_2D", "Pool2D"),
    "reduce_mean": ("MEAN", "Reducer"),
    "reduce_sum": ("SUM", "Reducer"),
    "reduce_min": ("REDUCE_MIN", "Reducer"),
    "reduce_max": ("REDUCE_MAX", "Reducer"),
}


@dataclass(frozen=True, eq=False)
class Stored:
    values: Array
    scale: Array  # One, or one for each index of the first axis.
    zero_point: int = 0

    @property
    def quantization(self) -> Optional[Quantization]:
        return None if self.values.dtype.kind == "f" else (self.scale, [self.zero_point] * len(self.scale))

    def real(self, values: Array) -> Array:
        return np.asarray((values.astype(np.float64) - self.zero_point) * self.scale)


def store(real: Array, dtype: str, scale: Any = 1, zero_point: int = 0) -> Stored:
    scales = np.atleast_1d(scale).astype(np.float32)
    if dtype.startswith("float"):
        return Stored(real.astype(dtype), scales)
    steps = np.rint(real.T / scales.astype(np.float64)).T + zero_point
    return Stored(steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype), scales, zero_point)


class TypedNet:
    """In 8 bits each tensor spans its own range, and a signed filter has a scale for each channel."""

    def __init__(self, net: Net, kind: str) -> None:
        self.steps, self.dtype, self.quantized = net.steps, DTYPES[kind], kind.startswith("Q")
        self.values = {net.input: self.over_own_range(net.input.real)}
        for step in net.steps:
            x, y = self.values[step.inputs[0]], step.output
            keeps = step.op in KEEP_CODING
            self.values[y] = store(y.real, self.dtype, x.scale, x.zero_point) if keeps else self.over_own_range(y.real)
        self.first, self.last = net.input, net.steps[-1].output

    def over_own_range(self, real: Array) -> Stored:
        coding: Any = Graph(self.dtype).quantization((float(real.min()), float(real.max()))) or ()
        return store(real, self.dtype, *coding)

    def weights(self, step: Step, float_bias: str) -> list[Stored]:
        if step.weights is None:
            return []
        ohwi, bias = step.weights
        if step.op == "instnorm":
            return [store(values, "float32") for values in step.weights]
        if not self.quantized:
            return [store(ohwi, self.dtype), store(bias.astype(self.dtype), float_bias)]
        signed = self.dtype == "int8"
        stored = store(ohwi, "int8", np.abs(ohwi).max((1, 2, 3)) / 127) if signed else self.over_own_range(ohwi)
        return [stored, store(bias, "int32", stored.scale * self.values[step.inputs[0]].scale)]

    def as_case(self) -> bytes:
        tensors, lines = list(self.values.values()), []
        index = {value: number for number, value in enumerate(self.values)}
        for step in self.steps:
            x, window, others = step.inputs[0], step.window, [index[step.inputs[-1]], 0, 0]
            if weights := self.weights(step, "float32"):
                others = [len(tensors) + k for k in range(3)]
                tensors += [*weights, store(weights[0].scale, "float32")]
            numbers = [index[x], index[step.output], *others, *window.size, window.stride, window.dilation]
            numbers += [*(width for side in window.padding(x.real.shape) for width in side), int(step.relu6)]
            lines.append(" ".join(map(str, [step.op, *numbers])))
        parts = ["\n".join([f"{len(tensors)} {len(lines)}", *lines]).encode()]
        names = {dtype: name for name, dtype in DTYPES.items()}
        for number, tensor in enumerate(tensors):
            given, shape = not 0 < number < len(index), (1, 1, 1, *tensor.values.shape)[-4:]
            words = [names[tensor.values.dtype.name], *shape, float(tensor.scale[0]), tensor.zero_point, int(given)]
            parts += [f"\n{' '.join(map(str, words))}\n".encode(), tensor.values.tobytes() if given else b""]
        return b"".join(parts)

    def as_tflite(self) -> bytes:
        graph, x = Graph(self.dtype), self.values[self.first]
        tensors = {self.first: graph.tensor(x.values.shape, self.dtype, x.quantization)}
        for step in self.steps:
            (builtin, options), window, y = BUILTINS[step.op], step.window, self.values[step.output]
            inputs = [tensors[value] for value in step.inputs]
            fields: dict[str, Any] = {}
            if step.op.startswith("reduce"):
                sizes = zip(step.inputs[0].real.shape, y.values.shape)
                inputs.append(graph.integers([axis for axis, (before, after) in enumerate(sizes) if before != after]))
                fields = {"keepDims": True}
            elif step.op != "add":
                fields = {"padding": int(not window.same), "strideH": window.stride, "strideW": window.stride}
            if step.op.endswith("pool"):
                fields |= {"filterHeight": window.size[0], "filterWidth": window.size[1]}
            if step.weights:
                (w, bias), axis = self.weights(step, self.dtype), 3 if step.op == "depthwise" else 0
                inputs.append(graph.constant(w.values.swapaxes(0, axis), w.quantization, axis))
                inputs.append(graph.constant(bias.values, bias.quantization))
                fields |= {"dilationHFactor": window.dilation, "dilationWFactor": window.dilation}
                fields |= {"fusedActivationFunction": RELU6 if step.relu6 else NONE}
                fields |= {"depthMultiplier": len(w.values) // step.inputs[0].channels} if axis else {}
            tensors[step.output] = graph.layer(builtin, inputs, Tensor(0, (), y.quantization), options, "", **fields)
            graph.graph.tensors[-1].shape = list(y.values.shape)
        graph.graph.inputs, graph.graph.outputs = [tensors[self.first].index], [tensors[self.last].index]
        return graph.encode()

    @property
    def onnx_order(self) -> tuple[int, ...]:
        """ONNX Runtime gets the layout of its own kernels for the type, so that no transpose is counted."""
        return (0, 3, 1, 2) if self.dtype == "float32" else (0, 1, 2, 3)

    def as_onnx(self) -> bytes:
        """Of convolutions, sums and a global average alone."""
        graph, own = OnnxGraph(), {"domain": "com.microsoft"}
        names = {self.first: graph.input(self.values[self.first].values.transpose(self.onnx_order))}

        def coding(tensor: Stored) -> list[str]:
            scale = tensor.scale.squeeze()
            return [graph.constant(scale), graph.constant(np.full(scale.shape, tensor.zero_point), self.dtype)]

        def coded(value: Value) -> list[str]:
            return [names[value], *coding(self.values[value])]

        def convolve(step: Step) -> str:
            (w, b), x, window = self.weights(step, self.dtype), step.inputs[0], step.window
            oihw, bias = graph.constant(w.values.transpose(0, 3, 1, 2)), graph.constant(b.values)
            fields: dict[str, Any] = {"kernel_shape": window.size, "group": x.channels // w.values.shape[3]}
            fields |= {"strides": [window.stride] * 2, "dilations": [window.dilation] * 2}
            fields |= {"pads": np.array(window.padding(x.real.shape)).T.ravel().tolist()}
            if self.quantized:  # The output's range holds the clamp.
                operands = [*coded(x), oihw, *coding(w), *coding(self.values[step.output]), bias]
                return graph.node("QLinearConv", *operands, channels_last=1, **own, **fields)
            fields |= {"activation": "Clip", "activation_params": [0.0, 6.0]} if step.relu6 else {}
            kind = "NhwcFusedConv" if self.dtype == "float16" else "FusedConv" if step.relu6 else "Conv"
            return graph.node(kind, names[x], oihw, bias, **fields, **({} if kind == "Conv" else own))

        def combine(step: Step) -> str:
            kind = "Add" if step.op == "add" else "GlobalAveragePool"
            if self.quantized:
                operands = [name for value in step.inputs for name in coded(value)] + coding(self.values[step.output])
                return graph.node(f"QLinear{kind}", *operands, **own, **({} if kind == "Add" else {"channels_last": 1}))
            if kind != "Add" and self.dtype == "float16":
                return graph.node("ReduceMean", names[step.inputs[0]], graph.constant([1, 2], np.int64))
            return graph.node(kind, *(names[value] for value in step.inputs))

        for step in self.steps:
            names[step.output] = convolve(step) if step.weights else combine(step)
        return graph.encode(names[self.last], self.dtype)
