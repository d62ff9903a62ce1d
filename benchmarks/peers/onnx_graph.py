"""Builds ONNX models. In 8 bits they are QDQ with unsigned activations, which is ONNX Runtime's fast path on x86."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper


class OnnxGraph:
    def __init__(self, opset: int = 21) -> None:
        self.opset = opset
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[NDArray[Any]] = []

    def input(self, values: NDArray[Any]) -> str:
        self.inputs.append(np.ascontiguousarray(values))
        return f"x{len(self.inputs)}"

    def constant(self, values: ArrayLike, dtype: Any = None) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return f"c{len(self.constants) - 1}"

    def node(self, kind: str, *inputs: str, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def quantize(self, x: str, scale: float, zero_point: int) -> str:
        return self.node("QuantizeLinear", x, self.constant(scale, np.float32), self.constant(zero_point, np.uint8))

    def dequantize(self, x: str, scale: float, zero_point: int) -> str:
        return self.node("DequantizeLinear", x, self.constant(scale, np.float32), self.constant(zero_point, np.uint8))

    def weights(self, stored: NDArray[Any], scales: ArrayLike) -> str:
        """Symmetric, with one scale or with one for each index of the first axis."""
        zeros = self.constant(np.zeros(np.shape(scales)), stored.dtype)
        return self.node("DequantizeLinear", self.constant(stored), self.constant(scales, np.float32), zeros, axis=0)

    def encode(self, y: str, dtype: Any) -> bytes:
        def port(name: str, kind: Any, shape: Any) -> Any:
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)

        inputs = [port(f"x{index + 1}", x.dtype, x.shape) for index, x in enumerate(self.inputs)]
        graph = helper.make_graph(self.nodes, "graph", inputs, [port(y, dtype, None)], self.constants)
        extensions = [helper.make_opsetid(domain, 1) for domain in {node.domain for node in self.nodes} if domain]
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset), *extensions], ir_version=10
        )
        return bytes(model.SerializeToString())
