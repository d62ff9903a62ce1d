"""Quantised models. A single operator must be within a step of ONNX's definition."""

import platform

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from support import MICROSOFT, Net, assert_close, check, lathe_session, plain_session
from test_floats import TEXTS, encoder, steps_of

TYPES = [np.uint8, np.int8]


def zero(dtype, unsigned):
    return dtype(unsigned - (128 if dtype == np.int8 else 0))


def filter_of(net, *shape, dtype=np.int8, axis=0):
    """Signed ones are symmetric, and unsigned ones have a zero point for each channel."""
    count = shape[axis]
    zeros = np.zeros(count, dtype) if dtype == np.int8 else net.random.integers(110, 140, count, dtype)
    scales = net.random.uniform(0.001, 0.002, count).astype(np.float32)
    return net.DequantizeLinear(net.draw(*shape, dtype=dtype), scales, zeros, axis=axis), scales


def convolution(net, x, groups=1, dtype=np.int8):
    weights, scales = filter_of(net, 16, 16 // groups, 3, 3, dtype=dtype)
    bias = net.DequantizeLinear(net.random.integers(-9000, 9000, 16, np.int32), scales * np.float32(0.02), axis=0)
    return net.Conv(x(), weights, bias, pads=[1] * 4, group=groups)


GROUPS = {
    "Conv": lambda n, x: n.Relu(convolution(n, x)),
    "Conv with zero points": lambda n, x: convolution(n, x, dtype=np.uint8),
    "depthwise Conv": lambda n, x: n.Clip(convolution(n, x, groups=16), 0.0, 0.5),
    "MatMul": lambda n, x: n.MatMul(x(), filter_of(n, 6, 9, axis=1)[0]),
    "MatMul of two": lambda n, x: n.MatMul(x(), x()),
    "Add": lambda n, x: n.Add(x(), x()),
    "Mul by a constant": lambda n, x: n.Mul(
        x(), n.DequantizeLinear(n.draw(16, 1, 1, dtype=np.uint8), 0.01, np.uint8(90))
    ),
    "Concat": lambda n, x: n.Concat(x(), x(), axis=1),
    "AveragePool": lambda n, x: n.AveragePool(x(), kernel_shape=[3, 3], pads=[1] * 4),
    "GlobalAveragePool": lambda n, x: n.GlobalAveragePool(x()),
    "MaxPool": lambda n, x: n.MaxPool(x(), kernel_shape=[2, 2]),
    "Resize": lambda n, x: n.Resize(x(), "", [1.0, 1, 2, 2], mode="linear"),
    "Sigmoid": lambda n, x: n.Sigmoid(x()),
    "Softmax": lambda n, x: n.Softmax(x(), axis=1),
}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", GROUPS)
def test_a_group_runs_in_bytes(name, dtype, capfd):
    net = Net()
    y = GROUPS[name](net, lambda: net.DequantizeLinear(net.input(2, 16, 6, 6, dtype=dtype), 0.02, zero(dtype, 120)))
    check(net, net.QuantizeLinear(y, 0.03, zero(dtype, 100)), log_level=1)
    [steps] = steps_of(capfd.readouterr().err)
    assert steps.count("convert") <= (len(net.ports) + 1 if dtype == np.int8 else 0) + (name == "MaxPool"), steps


def test_bytes_that_are_read_with_another_scale():
    net = Net()
    x = net.QuantizeLinear(net.input(3, 40), 0.01, np.uint8(128))
    check(net, *(net.Relu(net.DequantizeLinear(x, scale, np.uint8(100))) for scale in (0.01, 0.03)))


def test_a_group_stays_whole_if_its_node_does():
    net = Net()
    image = net.DequantizeLinear(net.input(1, 16, 40, 40, dtype=np.uint8), 0.02)
    x = net.QuantizeLinear(convolution(net, lambda: image, dtype=np.uint8), 0.03)
    y = net.QuantizeLinear(net.LRN(net.DequantizeLinear(x, 0.03), size=3), 0.05)
    report = check(net, y, left=["DequantizeLinear", "LRN", "QuantizeLinear"], take="faster")
    assert (len(report.taken), len(report.left)) == (5, 3)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is the instruction set without a dot product")
@pytest.mark.parametrize("side, dtype, taken", [(1, np.int8, False), (3, np.int8, True), (1, np.uint8, True)])
def test_without_a_dot_product_plain_signed_bytes_stay(side, dtype, taken):
    net = Net()
    x = net.DequantizeLinear(net.input(1, 256, 8, 8, dtype=np.uint8), 0.02)
    y = net.QuantizeLinear(net.Conv(x, filter_of(net, 256, 256, side, side, dtype=dtype)[0]), 0.3, np.uint8(128))
    _, report = lathe_session(net.model(y), take="faster", instruction_set="avx2")
    assert bool(report.taken) == taken
    assert any("dot product" in node.reason for node in report.left) != taken


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("block", [32, 128])
def test_matmul_n_bits(bits, has_zero_points, block):
    def build(level):
        net, blocks = Net(), -(-160 // block)
        codes, scales = net.draw(40, blocks, block * bits // 8, dtype=np.uint8), net.draw(40 * blocks)
        zeros = net.draw(40 * -(-blocks * bits // 8), dtype=np.uint8) if has_zero_points else ""
        sizes = {"K": 160, "N": 40, "bits": bits, "block_size": block, "accuracy_level": level}
        return net, net.MatMulNBits(
            net.input("n", "t", 160), codes, scales, zeros, "", net.draw(40), domain=MICROSOFT, **sizes
        )

    (net, y), (other, rounded) = build(0), build(4)
    check(net, y, sizes=TEXTS)
    session, report = lathe_session(other.model(rounded))
    feed = net.feed(**TEXTS[0])
    assert not report.left
    assert_close(session.run(None, feed), plain_session(net.model(y)).run(None, feed), 0.01)


def saved(model, folder):
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load_from_string(model)), folder / "float.onnx")
    return folder / "float.onnx", folder / "quantized.onnx"


def distance(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


@pytest.mark.parametrize("dtype", [quantization.QuantType.QUInt8, quantization.QuantType.QInt8])
@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
def test_what_the_runtimes_quantiser_makes_of_a_network(form, dtype, tmp_path):
    net = Net()
    x = net.MaxPool(net.Relu(net.conv(net.input("n", 3, 16, 16), 3, 16, 3)), kernel_shape=[2, 2], strides=[2, 2])
    y = net.LeakyRelu(net.conv(x, 16, 16, 3, group=16))
    y = net.Concat(net.Add(x, net.Mul(y, net.Sigmoid(y))), x, axis=1)
    y = net.Gemm(net.Flatten(net.GlobalAveragePool(y)), net.weights(10, 32), net.draw(10), transB=1)
    source, target = saved(net.model(y), tmp_path)
    feed = net.feed(n=8)

    class Samples(quantization.CalibrationDataReader):
        left = [None, feed]

        def get_next(self):
            return self.left.pop()

    quantization.quantize_static(
        source, target, Samples(), form, per_channel=True, activation_type=dtype, reduce_range=True
    )
    session, report = lathe_session(target)
    assert not report.left, str(report)
    assert distance(session.run(None, feed)[0], plain_session(target).run(None, feed)[0]) < 0.02


@pytest.mark.parametrize("dtype", [quantization.QuantType.QUInt8, quantization.QuantType.QInt8])
def test_dynamic_quantisation(dtype, tmp_path):
    net = Net()
    source, target = saved(net.model(encoder(net, "bert")), tmp_path)
    quantization.quantize_dynamic(source, target, weight_type=dtype, per_channel=True, reduce_range=True)
    session, report = lathe_session(target)
    assert "MatMulInteger" in {node.op_type for node in report.taken}
    feed = net.feed(n=2, t=40)
    floats, theirs, ours = (
        model.run(None, feed)[0] for model in (plain_session(source), plain_session(target), session)
    )
    assert distance(ours, theirs) < distance(floats, theirs) / 3  # A few values fall the other side of a step.
