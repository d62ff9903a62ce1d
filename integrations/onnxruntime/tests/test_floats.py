"""Float models that are put together as exporters do it, against ONNX Runtime's own kernels."""

import math

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from support import MICROSOFT, Net, check

IMAGES = [{"n": 1, "h": 16, "w": 16}, {"n": 3, "h": 9, "w": 22}, {"n": 1, "h": 1, "w": 1}, {"n": 0, "h": 4, "w": 4}]
TEXTS = [{"n": 1, "t": 19}, {"n": 3, "t": 1}, {"n": 2, "t": 130}]


def test_a_network_of_convolutions():
    net = Net()
    x = net.Relu(net.conv(net.input("n", 3, "h", "w"), 3, 16, 3, strides=[2, 2]))
    y = net.HardSwish(net.conv(net.MaxPool(x, kernel_shape=[2, 2], auto_pad="SAME_UPPER"), 16, 16, 5, group=16))
    y = net.Mul(y, net.HardSigmoid(net.conv(net.ReduceMean(y, axes=[2, 3]), 16, 16)))
    y = net.PRelu(net.Add(x, net.conv(y, 16, 16, 3, group=4)), net.draw(16, 1, 1))
    up = net.ConvTranspose(net.Concat(x, y, axis=1), net.weights(32, 5, 2, 2), net.draw(5), strides=[2, 2])
    up = net.ConvTranspose(up, net.weights(5, 9, 3, 3), strides=[2, 1], pads=[1, 0, 0, 1], output_padding=[1, 0])
    check(
        net,
        up,
        net.Gemm(net.Flatten(net.GlobalAveragePool(y)), net.weights(7, 16), net.draw(7), transB=1),
        sizes=IMAGES[:3],
    )


def test_an_empty_batch():
    net = Net()
    check(net, net.Relu(net.conv(net.input("n", 3, "h", "w"), 3, 8, 3)), sizes=IMAGES[::-1])


def test_a_residual_that_broadcasts_at_some_sizes_alone():
    net = Net()
    y = net.Add(net.conv(net.input(1, 4, "a", "a"), 4, 4), net.conv(net.input(1, 4, "b", "b"), 4, 4))
    check(net, y, sizes=[{"a": 5, "b": 5}, {"a": 5, "b": 1}, {"a": 1, "b": 3}, {"a": 2, "b": 2}])


def test_one_axis():
    net = Net()
    x = net.Conv(net.input("n", 4, "t"), net.weights(8, 4, 3), pads=[2, 1], dilations=[2])
    x = net.InstanceNormalization(net.AveragePool(x, kernel_shape=[2], pads=[1, 1]), net.draw(8), net.draw(8))
    check(net, net.linear(net.Transpose(x, perm=[0, 2, 1]), 8, 3), sizes=TEXTS[::2])


def test_sizes_that_are_worked_out_from_shapes():
    net = Net()
    image = net.input("n", 3, "h", "w")
    x = net.conv(image, 3, 8, 3, strides=[2, 2])
    sizes = net.Concat(net.Slice(net.Shape(x), [0], [2]), net.Slice(net.Shape(image), [2], [4]), axis=0)
    x = net.Resize(x, "", "", sizes, mode="linear")
    half = net.Unsqueeze(net.Div(net.Add(net.Gather(net.Shape(x), 2), 1), 2), [0])
    x = net.Slice(x, [0], half, [2])
    check(net, net.Reshape(x, net.Concat(net.Slice(net.Shape(x), [0], [1]), [2, -1], axis=0)), half, sizes=IMAGES[:3])


def test_five_and_six_axes():
    net = Net()
    x = net.Reshape(net.conv(net.input("n", 3, 4, 6), 3, 12), [0, 2, 3, 2, 4, 6])
    x = net.Softmax(net.Add(net.Transpose(x, perm=[3, 0, 5, 1, 4, 2]), net.draw(2, 1, 1, 2, 1, 3)), axis=2)
    a, b = net.Split(net.ReduceMax(x, axes=[0], keepdims=0), axis=2, outputs=2)
    check(
        net,
        net.MatMul(net.Concat(b, a, axis=0), net.Transpose(net.Gather(a, -1, axis=2), perm=[0, 1, 3, 2])),
        sizes=[{"n": 1}],
    )


ACTIVATIONS = {
    "gelu": lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, math.sqrt(2))), 1.0)), 0.5),
    "gelu, halved first": lambda n, x: n.Mul(n.Mul(0.5, x), n.Add(1.0, n.Erf(n.Mul(x, math.sqrt(0.5))))),
    "gelu by tanh": lambda n, x: n.Mul(
        n.Mul(x, 0.5), n.Add(n.Tanh(n.Mul(n.Add(x, n.Mul(n.Pow(x, 3.0), 0.044715)), 0.7978846)), 1.0)
    ),
    "swish": lambda n, x: n.Mul(x, n.Sigmoid(n.Mul(x, 1.702))),
    "hard swish": lambda n, x: n.Mul(x, n.HardSigmoid(x, alpha=1 / 6)),
    "hard swish by clip": lambda n, x: n.Div(n.Mul(x, n.Clip(n.Add(x, 3.0), 0.0, 6.0)), 6.0),
}
NEAR_MISSES = {
    "not halved": lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, math.sqrt(2))), 1.0)), 0.51),
    "another root": lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, 1.4)), 1.0)), 0.5),
    "another ramp": lambda n, x: n.Mul(x, n.HardSigmoid(x, alpha=0.2)),
    "a gate that is read twice": lambda n, x: n.Add(n.Mul(x, gate := n.Sigmoid(x)), gate),
}


def steps_of(log):
    return [
        line.partition("Lathe: the steps are ")[2].split("\x1b")[0].split(", ")
        for line in log.splitlines()
        if "the steps are" in line
    ]


@pytest.mark.parametrize("name", [*ACTIVATIONS, *NEAR_MISSES])
def test_activations(name, capfd):
    net = Net()
    check(net, (ACTIVATIONS | NEAR_MISSES)[name](net, net.linear(net.input(5, 32), 32, 24)), log_level=1)
    [steps] = steps_of(capfd.readouterr().err)
    assert (len(steps) == 1) == (name in ACTIVATIONS), steps


def layer_norm(net, x, width, axis=-1, centred=True):
    d = net.Sub(x, net.ReduceMean(x, axes=[axis])) if centred else x
    root = net.Sqrt(net.Add(net.ReduceMean(net.Pow(d, 2.0), axes=[axis]), 1e-6))
    shape = [width] + [1] * (2 if axis == 1 else 0)
    if not centred:
        return net.Mul(net.draw(*shape), net.Mul(d, net.Div(1.0, root)))
    return net.Add(net.Mul(net.Div(d, root), net.draw(*shape)), net.draw(*shape))


def test_a_norm_of_an_image_along_its_channels(capfd):
    net = Net()
    check(net, layer_norm(net, net.conv(net.input(1, 3, 8, 8), 3, 8), 8, axis=1), log_level=1)
    assert steps_of(capfd.readouterr().err) == [["transpose", "Conv2d", "LayerNorm", "transpose"]]


def encoder(net, spelling, linear=Net.linear):
    x, width = net.input("n", "t", 64), 64
    hidden = net.input(
        "n", "t", dtype=np.int64, make=lambda shape: net.random.integers(0, 2, shape) * np.arange(shape[1]).clip(0, 1)
    )
    mask = net.Mul(net.Cast(net.Unsqueeze(hidden, [1, 2]), to=TensorProto.FLOAT), -3e38)
    y = layer_norm(net, x, width, centred=spelling != "sdpa")
    q, k, v = (net.Reshape(linear(net, y, width, width), [0, 0, 4, 16]) for _ in range(3))
    q, k, v = (
        net.Transpose(q, perm=[0, 2, 1, 3]),
        net.Transpose(k, perm=[0, 2, 3, 1]),
        net.Transpose(v, perm=[0, 2, 1, 3]),
    )
    if spelling == "sdpa":
        scale = net.Sqrt(net.Div([1.0], net.Sqrt(net.Cast(net.Slice(net.Shape(q), [-1], [4]), to=TensorProto.FLOAT))))
        weights = net.Softmax(net.Add(net.MatMul(net.Mul(q, scale), net.Mul(k, scale)), mask), axis=-1)
        weights = net.Where(net.IsNaN(weights), 0.0, weights)
    else:
        weights = net.Softmax(net.Add(mask, net.Div(net.MatMul(q, k), 4.0)), axis=3)
    y = net.Reshape(net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3]), [0, 0, width])
    x = net.Add(x, linear(net, y, width, width))
    return net.Add(
        x, linear(net, ACTIVATIONS["gelu"](net, linear(net, layer_norm(net, x, width), width, 96)), 96, width)
    )


@pytest.mark.parametrize("spelling", ["bert", "sdpa"])
def test_an_encoder_is_one_network_at_every_length(spelling, capfd):
    net = Net()
    check(net, encoder(net, spelling), sizes=TEXTS, left=["Cast", "Unsqueeze"], log_level=1)
    [steps] = steps_of(capfd.readouterr().err)
    assert (steps.count("attention"), steps.count("LayerNorm") + steps.count("RmsNorm"), steps.count("transpose")) == (
        1,
        2,
        1,
    ), steps


def test_attention_whose_keys_broadcast():
    net = Net()
    q, k, v = net.input(2, 3, 5, 8), net.input("n", 3, 8, 7), net.input(1, 1, 7, 4)
    check(net, net.MatMul(net.Softmax(net.Mul(net.MatMul(q, k), 0.3)), v), sizes=[{"n": 1}, {"n": 2}])


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_shared_heads_over_many_keys(causal):
    net = Net(opset=23)
    q, k, v = net.input(2, "t", 6 * 32), net.input(2, "s", 2 * 32), net.input(2, "s", 2 * 32)
    y = net.Attention(q, k, v, net.input("t", "s"), q_num_heads=6, kv_num_heads=2, is_causal=causal)
    # ONNX Runtime's older versions align a causal mask otherwise than ONNX defines.
    check(net, y, sizes=[{"t": 300, "s": 300}, {"t": 1, "s": 200}], oracle=ReferenceEvaluator)


def test_the_rest_of_a_decoder():
    net = Net(opset=23)
    x = net.RMSNormalization(net.input(2, 9, 64), net.draw(64))
    for interleaved in 0, 1:
        x = net.RotaryEmbedding(x, net.draw(2, 9, 8), net.draw(2, 9, 8), num_heads=4, interleaved=interleaved)
    check(net, net.Mul(net.QuickGelu(net.linear(x, 64, 8), alpha=1.0, domain=MICROSOFT), net.linear(x, 64, 8)))


def test_what_stays_with_the_runtime():
    net = Net()
    x = net.LRN(net.Relu(net.LRN(net.conv(net.input(1, 64, 12, 12), 64, 64, 3), size=3)), size=3)
    x = net.Conv(net.Relu(net.conv(x, 64, 64, 3)), net.input(4, 64, 1, 1))
    report = check(net, x, left=["LRN", "Relu", "Conv"], take="faster")
    assert sorted(node.op_type for node in report.taken) == ["Conv", "Conv", "Relu"]
    assert {node.op_type: node.reason for node in report.left} == {
        "LRN": "the provider lacks this operator",
        "Relu": "it and its neighbours have too little work to gain",
        "Conv": "its weights or parameters are not constant",
    }


@pytest.mark.parametrize("side, channels, taken", [(4, 64, False), (200, 8, False), (32, 64, True)])
def test_a_lone_convolution_must_make_up_for_its_borders(side, channels, taken):
    net = Net()
    check(
        net,
        net.conv(net.input(1, channels, side, side), channels, channels, 3),
        left=[] if taken else ["Conv"],
        take="faster",
    )


def test_a_path_around_a_node_that_stays():
    net = Net()
    x = net.conv(net.input(1, 64, 12, 12), 64, 64, 3)
    check(net, net.conv(net.Add(x, net.LRN(x, size=3)), 64, 64, 3), x, left=["LRN"])


def test_weights_that_are_not_finite():
    net = Net()
    check(net, net.MatMul(net.input(3, 2), np.array([[1, np.inf], [2, 3]])), left=["MatMul"])
