"""Builds small .tflite models with random inputs and weights."""

from dataclasses import dataclass
from typing import Any, Optional, Union

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Range = tuple[float, float]
Shape = tuple[int, ...]
Quantization = tuple[ArrayLike, ArrayLike]  # The scale and the zero point, or one of each for each channel.


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: Shape
    quantization: Optional[Quantization]


def fill(record: Any, **fields: object) -> Any:
    unknown = fields.keys() - vars(record).keys()
    if unknown:
        raise KeyError(f"{type(record).__name__} has no {unknown}")
    vars(record).update(fields)
    return record


class Graph:
    """Its activations have one type, unless a call names another. Ranges are in real values."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.random = np.random.default_rng(1)
        self.inputs: list[Array] = []
        self.graph = fill(schema.SubGraphT(), tensors=[], inputs=[], outputs=[], operators=[])
        self.model = fill(schema.ModelT(), version=3, operatorCodes=[], subgraphs=[self.graph])
        self.model.buffers = [schema.BufferT()]

    def quantization(self, span: Range, dtype: str = "") -> Optional[Quantization]:
        dtype = dtype or self.dtype
        if dtype not in ("uint8", "int8"):
            return None
        low, high = min(span[0], 0), max(span[1], 0)
        scale = (high - low) / 255
        return scale, round(-low / scale) + int(np.iinfo(dtype).min)

    def tensor(self, shape: Shape, dtype: str, quantization: Optional[Quantization], axis: int = 0) -> Tensor:
        record = fill(schema.TensorT(), shape=list(shape), type=getattr(schema.TensorType, dtype.upper()))
        record.name = f"t{len(self.graph.tensors)}"
        if quantization is not None:
            scale, zero_point = (np.atleast_1d(part).tolist() for part in quantization)
            record.quantization = fill(
                schema.QuantizationParametersT(), scale=scale, zeroPoint=zero_point, quantizedDimension=axis
            )
        self.graph.tensors.append(record)
        return Tensor(len(self.graph.tensors) - 1, shape, quantization)

    def draw(self, shape: Shape, span: Range, dtype: str) -> Array:
        real = np.asarray(self.random.uniform(*span, shape))
        quantization = self.quantization(span, dtype)
        if quantization is None:
            return np.asarray(real > 0.5 if dtype == "bool" else real, dtype)
        stored = np.rint(real / np.asarray(quantization[0])) + np.asarray(quantization[1])
        return np.asarray(np.clip(stored, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)

    def input(self, *shape: int, span: Range = (-3, 4), dtype: str = "") -> Tensor:
        dtype = dtype or self.dtype
        tensor = self.tensor(shape, dtype, self.quantization(span, dtype))
        self.graph.inputs.append(tensor.index)
        self.inputs.append(self.draw(shape, span, dtype))
        return tensor

    def constant(self, values: Array, quantization: Optional[Quantization] = None, axis: int = 0) -> Tensor:
        tensor = self.tensor(values.shape, values.dtype.name, quantization, axis)
        self.graph.tensors[-1].buffer = len(self.model.buffers)
        self.model.buffers.append(fill(schema.BufferT(), data=np.frombuffer(values.tobytes(), np.uint8)))
        return tensor

    def integers(self, values: ArrayLike) -> Tensor:
        return self.constant(np.array(values, np.int32))

    def random_constant(self, *shape: int, span: Range = (-3, 4)) -> Tensor:
        return self.constant(self.draw(shape, span, self.dtype), self.quantization(span))

    def weights(self, x: Tensor, *shape: int, axis: int = 0) -> tuple[Tensor, Tensor]:
        """A filter and a bias. `axis` counts the outputs, each of which has its own scale in int8."""
        count = shape[axis]
        if x.quantization is None:
            return self.random_constant(*shape, span=(-0.4, 0.5)), self.random_constant(count)
        if self.dtype == "int8":
            scales = (self.random.uniform(0.002, 0.004, count), [0] * count)
            weights = self.constant(self.random.integers(-127, 128, shape, np.int8), scales, axis)
        else:
            weights = self.random_constant(*shape, span=(-0.4, 0.5))
        assert weights.quantization is not None
        scale = np.asarray(x.quantization[0]) * np.atleast_1d(weights.quantization[0])
        return weights, self.constant(self.random.integers(-9000, 9000, count, np.int32), (scale, [0] * len(scale)))

    def layer(
        self,
        kind: str,
        inputs: list[Tensor],
        span: Union[Range, Tensor],
        options: str = "",
        dtype: str = "",
        **fields: object,
    ) -> Tensor:
        """The output is quantised for `span`, or as that tensor is. LiteRT works out its shape."""
        dtype = dtype or self.dtype
        quantization = span.quantization if isinstance(span, Tensor) else self.quantization(span, dtype)
        output = self.tensor((), dtype, quantization if dtype.endswith("int8") else None)
        operator = fill(schema.OperatorT(), opcodeIndex=len(self.model.operatorCodes), outputs=[output.index])
        operator.inputs = [tensor.index for tensor in inputs]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = fill(getattr(schema, f"{options}OptionsT")(), **fields)
        code = getattr(schema.BuiltinOperator, kind)
        self.model.operatorCodes.append(
            fill(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        self.graph.operators.append(operator)
        self.graph.outputs.append(output.index)  # So that every element is stored and compared.
        return output

    def more_outputs(self, *dtypes: str) -> None:
        """For the last layer. An 8-bit one is quantised as its first is."""
        operator = self.graph.operators[-1]
        for dtype in dtypes:
            tensor = self.tensor((), dtype, None)
            if dtype.endswith("int8"):
                self.graph.tensors[-1].quantization = self.graph.tensors[operator.outputs[0]].quantization
            operator.outputs.append(tensor.index)
            self.graph.outputs.append(tensor.index)

    def detection(self, encodings: Tensor, scores: Tensor, anchors: Tensor, /, **options: object) -> None:
        self.layer("CUSTOM", [encodings, scores, anchors], (0, 1), dtype="float32")
        self.more_outputs(*["float32"] * 3)
        self.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
        scales = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
        self.graph.operators[-1].customOptions = np.frombuffer(flexbuffers.Dumps(scales | options), np.uint8)

    def encode(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
