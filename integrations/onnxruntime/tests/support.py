"""Builds small models, and runs them with the provider and without."""

import os
import tempfile
from pathlib import Path

import lathe_onnxruntime
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"


class Net:
    """`net.Conv(x, w, pads=...)` adds a node and returns its output's name. Arrays and floats become constants."""

    def __init__(self, opset=17):
        self.opset, self.random = opset, np.random.default_rng(1)
        self.nodes, self.constants, self.ports, self.makers = [], [], [], []

    def input(self, *dims, dtype=np.float32, make=None):
        """A string is a free size. `make(shape)` gives its values."""
        name = f"x{len(self.ports)}"
        self.ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dims))
        self.makers.append((name, dims, make or (lambda shape: self.draw(*shape, dtype=dtype))))
        return name

    def draw(self, *shape, dtype=np.float32):
        if np.issubdtype(dtype, np.integer):
            return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        return np.asarray(self.random.uniform(-1, 1, shape), dtype)

    def weights(self, *shape):
        return self.draw(*shape) * np.float32(np.sqrt(3 / np.prod(shape[1:] if len(shape) > 2 else shape[0])))

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, **attributes):
            names = [f"n{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op_type, list(map(self.name_of, inputs)), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def conv(self, x, inputs, outputs, size=1, **attributes):
        filter_ = self.weights(outputs, inputs // attributes.get("group", 1), size, size)
        return self.Conv(x, filter_, self.draw(outputs), **({"pads": [size // 2] * 4} | attributes))

    def linear(self, x, inputs, outputs):
        return self.Add(self.MatMul(x, self.weights(inputs, outputs)), self.draw(outputs))

    def model(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.ports, ports, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def feed(self, **sizes):
        return {name: make([sizes.get(size, size) for size in dims]) for name, dims, make in self.makers}


def plain_session(model):
    """Without its own fusions, so that it computes what ONNX defines."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options)


def lathe_session(model, threads=1, log_level=4, optimize=True, **settings):
    """The session and its report."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, log_level
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.setdefault("take", "all")  # Most of these models are too small to gain.
    if chosen := os.environ.get("LATHE_TEST_INSTRUCTION_SET"):
        settings.setdefault("instruction_set", chosen)
    with tempfile.TemporaryDirectory() as folder:
        lathe_onnxruntime.add_provider(options, report=Path(folder, "report"), **settings)
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        session.disable_fallback()
        return session, lathe_onnxruntime.Report.read(Path(folder, "report"))


def assert_close(actual, expected, tolerance=2e-5):
    """Floats as a share of the largest, and bytes within a step."""
    assert len(actual) == len(expected)
    for got, want in zip(actual, expected):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        peak = float(np.abs(want[np.isfinite(want)].astype(float)).max(initial=0))
        allowed = {"f": tolerance * peak}.get(want.dtype.kind, int(want.dtype.itemsize == 1))
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=allowed)


def check(net, *outputs, sizes=({},), left=(), tolerance=2e-5, oracle=plain_session, **settings):
    """The provider must take every node but those of the operators `left`, and agree with the oracle at each size."""
    model = net.model(*outputs)
    plain, (session, report) = oracle(model), lathe_session(model, **settings)
    assert {node.op_type for node in report.left} == set(left), str(report)
    for some in sizes:
        feed = net.feed(**some)
        assert_close(session.run(None, feed), plain.run(None, feed), tolerance)
    return report
