"""Times ONNX Runtime on one thread on the instance norms and the reductions, which the other peers do least well."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnxruntime
from layers import Layer, fastest
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Graph = tuple[list[Any], dict[str, Array], Array]  # The nodes from "x" to "y", the constants, and the exact result.

TYPES: dict[str, Any] = {"F32": np.float32, "F16": np.float16, "QASYMM8": np.uint8}
REDUCTIONS: dict[str, tuple[str, Callable[..., Array]]] = {
    "reduce_mean": ("ReduceMean", np.mean),
    "reduce_sum": ("ReduceSum", np.sum),
    "reduce_min": ("ReduceMin", np.min),
    "reduce_max": ("ReduceMax", np.max),
}


def instance_norm(x: Array, layout: str) -> Graph:
    gamma, beta = np.random.default_rng(2).uniform(-1, 1, (2, x.shape[layout.index("c")])).astype(x.dtype)
    plane, per_channel = (layout.index("h"), layout.index("w")), [-1 if axis == "c" else 1 for axis in layout]
    wide = x.astype(np.float64)
    normal = (wide - wide.mean(plane, keepdims=True)) / np.sqrt(wide.var(plane, keepdims=True) + 1e-5)
    nodes = [helper.make_node("InstanceNormalization", ["x", "gamma", "beta"], ["y"])]
    if layout == "nhwc":
        nodes = [
            helper.make_node("Transpose", ["x"], ["planes"], perm=[0, 3, 1, 2]),
            helper.make_node("InstanceNormalization", ["planes", "gamma", "beta"], ["normal"]),
            helper.make_node("Transpose", ["normal"], ["y"], perm=[0, 2, 3, 1]),
        ]
    return nodes, {"gamma": gamma, "beta": beta}, normal * gamma.reshape(per_channel) + beta.reshape(per_channel)


def reduction(layer: Layer, x: Array, layout: str) -> Graph:
    operator, exact = REDUCTIONS[layer.op]
    axes = tuple(layout.index(axis) for axis in layer.axes)
    nodes = [helper.make_node(operator, ["x", "axes"], ["y"])]
    return nodes, {"axes": np.array(axes, np.int64)}, exact(x.astype(np.float64), axes, keepdims=True)


def time_layer(layer: Layer, dtype: Any, layout: str) -> tuple[float, str]:
    """Microseconds, which include a few for the call from Python, and the nodes that ran."""
    random, shape = np.random.default_rng(1), [getattr(layer, axis) for axis in layout]
    x = (random.integers(0, 256, shape) if dtype == np.uint8 else random.uniform(-1, 1, shape)).astype(dtype)
    nodes, constants, exact = instance_norm(x, layout) if layer.op == "instnorm" else reduction(layer, x, layout)
    y = np.zeros(exact.shape, dtype)

    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    inputs, outputs = ([helper.make_tensor_value_info(name, element, a.shape)] for name, a in (("x", x), ("y", y)))
    stored = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, layer.name, inputs, outputs, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    runtime = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    binding = runtime.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, dtype, y.shape, y.ctypes.data)

    microseconds = fastest(lambda: runtime.run_with_iobinding(binding), 0.05)
    if not np.abs(y - exact).max() <= np.abs(exact).max() * (5e-3 if dtype == np.float16 else 2e-4):
        raise RuntimeError(f"ONNX Runtime is wrong on {layer.name} in {y.dtype} and {layout}")
    return microseconds, "+".join(node.op_type for node in nodes)


def rows(layers: list[Layer]) -> Iterator[list[str]]:
    """The columns that lathe-peers prints."""
    for layer in layers:
        if layer.op != "instnorm" and layer.op not in REDUCTIONS:
            continue
        for name, dtype in TYPES.items():
            if dtype == np.uint8 and layer.op not in ("reduce_min", "reduce_max"):
                continue
            for layout in ("nhwc", "nchw"):
                microseconds, nodes = time_layer(layer, dtype, layout)
                yield [layer.name, name, layout.upper(), "onnxruntime", f"{microseconds:.2f}", nodes]
