"""ONNX's own tests of single nodes, each as it is and with all inputs but the first as constants."""

import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from support import lathe_session, plain_session

OPSET = 23 if onnxruntime.__version__.startswith("1.23") else 24

# The provider must take a case of each of these. It is the list in the docs, less what ONNX has no test of.
OPERATORS = """Abs Add Attention AveragePool BatchNormalization Clip Concat Conv ConvTranspose Cos DepthToSpace
DequantizeLinear Div Elu Erf Exp Flatten Gelu Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish
InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax MatMul Max MaxPool Min Mul Neg PRelu Pad Pow
QLinearConv QLinearMatMul QuantizeLinear RMSNormalization ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize
RotaryEmbedding Shape Sigmoid Sin Slice Softmax Softplus Split Sqrt Squeeze Sub Sum Swish Tanh Transpose Unsqueeze
Upsample Identity"""


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def forms_of(case):
    if not all(port.type.HasField("tensor_type") for port in [*case.model.graph.input, *case.model.graph.output]):
        return
    inputs = {port.name: as_array(value) for port, value in zip(case.model.graph.input, case.data_sets[0][0])}
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    # ONNX Runtime 1.23 has no QuantizeLinear of version 23.
    newest = 21 if OPSET == 23 and model.graph.node[0].op_type == "QuantizeLinear" else OPSET
    for opset in model.opset_import:
        opset.version = min(opset.version, newest)  # Later versions of these operators only add types.
    model.ir_version = min(model.ir_version, 11)
    yield model.SerializeToString(), inputs
    if len(inputs) > 1:
        if model.graph.node[0].op_type == "LayerNormalization":  # Its statistics are for training.
            del model.graph.output[1:], model.graph.node[0].output[1:]
        for port in model.graph.input[1:]:
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(port.name), port.name))
        del model.graph.input[1:]
        model.ir_version = max(model.ir_version, 4)
        yield model.SerializeToString(), inputs


def passes(case, outputs, steps=0):
    def agrees(got, want):
        if got.shape != want.shape or got.dtype != want.dtype:
            return False
        if want.dtype.kind == "f":
            return np.allclose(got, want, case.rtol, max(case.atol, 1e-6), equal_nan=True)
        return (
            np.abs(got.astype(int) - want).max(initial=0) <= steps
            if want.dtype.kind in "iu" and want.itemsize == 1
            else np.array_equal(got, want)
        )

    return all(map(agrees, outputs, map(as_array, case.data_sets[0][1])))


def test_every_case_that_passes_without_the_provider_passes_with_it():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    taken, failures, count = Counter(), [], 0
    for case in cases:
        for model, feed in forms_of(case):
            try:
                if not passes(case, plain_session(model).run(None, feed)):
                    continue
            except Exception:  # The runtime lacks the operator, the type or the version.
                continue
            try:
                session, report = lathe_session(model, optimize=False)
                if not report.taken:
                    continue
                count += 1
                taken.update(node.op_type for node in report.taken if len(report.taken) == 1 and not report.left)
                if not passes(case, session.run(None, feed), steps=int("qlinear" in case.name)):
                    failures.append(f"{case.name}: wrong")
            except Exception as error:
                failures.append(f"{case.name}: {error}")
    print(f"{count} cases ran on the provider, of {len(taken)} operators")
    assert not failures, "\n".join(failures)
    assert set(OPERATORS.split()) - set(taken) == ({"Swish"} if OPSET < 24 else set())  # It came with 24.
