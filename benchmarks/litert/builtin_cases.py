"""Layers of every builtin that lathe-net runs, in each type that LiteRT's reference kernels have for it."""

from collections.abc import Callable
from itertools import product

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_graph import Graph, Range, Tensor

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6

FLOAT = ("float32",)
SIGNED = (*FLOAT, "int8")
ALL = (*SIGNED, "uint8")

# The ranges that make the scales and zero points which some 8-bit outputs must have.
PROBABILITY = (0, 255 / 256)
UNIT = (-1, 127 / 128)
LOG_PROBABILITY = (-255 / 16, 0)

# The types, the input's range and the output's.
ACTIVATIONS: dict[str, tuple[tuple[str, ...], Range, Range]] = {
    "ABS": (SIGNED, (-3, 4), (0, 3.7)),
    "ELU": (SIGNED, (-3, 4), (-1, 4)),
    "EXP": (SIGNED, (-3, 2), (0, 7)),
    "HARD_SWISH": (ALL, (-5, 4), (-0.4, 4)),
    "LOGISTIC": (ALL, (-7, 8), PROBABILITY),
    "NEG": (FLOAT, (-3, 4), (-4, 3)),  # In int8, LiteRT is off by the whole range at one end.
    "RELU": (ALL, (-3, 4), (0, 3.7)),
    "RELU6": (ALL, (-3, 8), (0, 6)),
    "RELU_0_TO_1": (ALL, (-1, 2), (0, 1)),
    "RELU_N1_TO_1": (ALL, (-2, 2), (-1, 1)),
    "RSQRT": (SIGNED, (0.1, 4), (0, 3.2)),
    "SQRT": (SIGNED, (0, 4), (0, 2)),
    "SQUARE": (FLOAT, (-3, 4), (0, 16)),
    "TANH": (ALL, (-3, 4), UNIT),
    "LOG": (SIGNED, (0.1, 4), (-2.4, 1.4)),
    **dict.fromkeys(("SIN", "COS", "FLOOR", "CEIL", "ROUND", "SIGN"), (FLOAT, (-3, 4), (-3, 4))),
}


def activations(g: Graph) -> None:
    for kind, (types, before, after) in ACTIVATIONS.items():
        if g.dtype in types:
            g.layer(kind, [g.input(2, 7, 9, 19, span=before)], after)
    x = g.input(2, 7, 9, 19)
    g.layer("LEAKY_RELU", [x], (-0.7, 4), "LeakyRelu", alpha=0.2)
    g.layer("GELU", [x], (-0.2, 4), "Gelu")
    g.layer("GELU", [x], (-0.2, 4), "Gelu", approximate=True)
    for shape in (1, 1, 19), (7, 9, 19), (1,):
        g.layer("PRELU", [x, g.random_constant(*shape, span=(-0.3, 0.8))], (-2.5, 4))


def elementwise(g: Graph) -> None:
    shapes = [((2, 5, 7, 19),) * 2, ((2, 5, 7, 19), (19,)), ((2, 1, 7, 1), (5, 1, 19)), ((7, 19), ())]
    for (first, second), activation in zip(shapes, (0, RELU, 0, RELU6)):
        a, b = g.input(*first), g.input(*second, span=(-2, 1))
        g.layer("ADD", [a, b], (-5, 5), "Add", fusedActivationFunction=activation)
        g.layer("SUB", [b, a], (-6, 4), "Sub", fusedActivationFunction=activation)
        g.layer("MUL", [a, b], (-8, 6.5), "Mul", fusedActivationFunction=activation)
        numerator = g.input(*first)
        if numerator.quantization is not None:  # LiteRT's quotient is wrong one step under the zero point.
            g.inputs[-1][g.inputs[-1] == np.asarray(numerator.quantization[1]) - 1] += 1
        divisor = g.random_constant(*second, span=(0.5, 3))
        g.layer("DIV", [numerator, divisor], (-6, 8), "Div", fusedActivationFunction=activation)
        if g.dtype in SIGNED:
            g.layer("SQUARED_DIFFERENCE", [a, b], (0, 36))
        for kind in "MINIMUM", "MAXIMUM":
            g.layer(kind, [a, g.input(*second)], a)
    if g.dtype in FLOAT:
        g.layer("ADD_N", [g.input(2, 3, 4, 5) for _ in range(3)], (-9, 12))


def products(g: Graph) -> None:
    x = g.input(2, 9, 8, 6)
    for padding, stride, dilation in (SAME, (2, 1), (1, 1)), (VALID, (1, 1), (2, 3)):
        window = {"padding": padding, "strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": RELU6}
        window |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        g.layer("CONV_2D", [x, *g.weights(x, 5, 3, 2, 6)], (-1, 7), "Conv2D", **window)
        g.layer("CONV_2D", [x, *g.weights(x, 4, 3, 2, 3)], (-1, 7), "Conv2D", **window)
        inputs = [x, *g.weights(x, 1, 3, 2, 12, axis=3)]
        g.layer("DEPTHWISE_CONV_2D", inputs, (-1, 7), "DepthwiseConv2D", depthMultiplier=2, **window)
    g.layer("FULLY_CONNECTED", [x, *g.weights(x, 7, 9 * 8 * 6)], (-25, 25), "FullyConnected")
    g.layer("FULLY_CONNECTED", [x, *g.weights(x, 7, 6)], (-6, 6), "FullyConnected", keepNumDims=True)
    g.layer("FULLY_CONNECTED", [x, *g.weights(x, 7, 12)], (-6, 6), "FullyConnected")

    # With the largest output that gives this input under each padding, and smaller ones.
    for padding, window_size, stride, size in (
        (SAME, (3, 3), (2, 2), (18, 16)),
        (SAME, (4, 2), (2, 3), (17, 24)),
        (VALID, (3, 2), (2, 3), (19, 23)),
        (VALID, (3, 2), (2, 3), (20, 25)),
        (SAME, (3, 3), (1, 1), (9, 8)),
    ):
        weights, bias = g.weights(x, 5, *window_size, 6)
        inputs = [g.integers([2, *size, 5]), weights, x, *([bias] if padding == SAME else [])]
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        g.layer("TRANSPOSE_CONV", inputs, (-6, 7), "TransposeConv", fusedActivationFunction=size[0] % 2, **fields)

    if g.dtype in SIGNED:
        for left, right in product((False, True), repeat=2):
            a, b = g.input(2, 3, *((9, 5) if left else (5, 9))), g.input(3, *((7, 9) if right else (9, 7)))
            g.layer("BATCH_MATMUL", [a, b], (-40, 45), "BatchMatMul", adjX=left, adjY=right)


def dynamic_range(g: Graph) -> None:
    """Weights of 8 bits in float layers, with one scale and with one for each output."""
    if g.dtype not in FLOAT:
        return

    def narrow(*shape: int, axis: int = 0, apart: bool = True) -> Tensor:
        count = shape[axis] if apart else 1
        scales = g.random.uniform(0.001, 0.004, count), [0] * count
        return g.constant(g.random.integers(-127, 128, shape, np.int8), scales, axis)

    x, bias = g.input(2, 7, 6, 40), g.random_constant(40)
    window = {"padding": SAME, "strideH": 2, "strideW": 1, "fusedActivationFunction": RELU}
    g.layer("CONV_2D", [x, narrow(40, 3, 2, 40), bias], x, "Conv2D", **window)
    inputs = [x, narrow(1, 3, 3, 40, axis=3), bias]
    g.layer("DEPTHWISE_CONV_2D", inputs, x, "DepthwiseConv2D", depthMultiplier=1, **window)
    g.layer("TRANSPOSE_CONV", [g.integers([2, 14, 6, 40]), narrow(40, 2, 2, 40), x, bias], x, "TransposeConv", **window)
    g.layer("FULLY_CONNECTED", [x, narrow(40, 240, apart=False), bias], x, "FullyConnected")
    options = {"keepNumDims": True, "asymmetricQuantizeInputs": True, "fusedActivationFunction": RELU}
    g.layer("FULLY_CONNECTED", [x, narrow(40, 40), bias], x, "FullyConnected", **options)
    # With two axes of matrices, LiteRT takes the wrong rows' scales.
    g.layer("BATCH_MATMUL", [g.input(7, 6, 40), narrow(40, 9, apart=False)], x, "BatchMatMul")
    for apart in False, True:
        g.layer("EMBEDDING_LOOKUP", [g.input(5, span=(0, 11), dtype="int32"), narrow(11, 8, apart=apart)], x)


def pools(g: Graph) -> None:
    x = g.input(2, 9, 8, 19)
    for kind in ["AVERAGE_POOL_2D", "MAX_POOL_2D"] + (["L2_POOL_2D"] if g.dtype in FLOAT else []):
        for padding, activation in (SAME, 0), (VALID, RELU):
            window = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1, "padding": padding}
            g.layer(kind, [x], x, "Pool2D", fusedActivationFunction=activation, **window)


def reductions(g: Graph) -> None:
    x, matrices = g.input(2, 5, 6, 19), g.input(3, 4, 5)
    for source, axes, keep in (x, [1, 2], True), (x, [2, 1], False), (x, [-1], False), (matrices, [0, 0, 2], False):
        inputs = [source, g.integers(axes)]
        g.layer("MEAN", inputs, source, "Reducer", keepDims=keep)
        g.layer("MEAN", inputs, (-1.5, 2.5), "Reducer", keepDims=keep)
        g.layer("SUM", inputs, (-30, 60), "Reducer", keepDims=keep)
        for kind in ["REDUCE_MIN", "REDUCE_MAX"] + (["REDUCE_PROD"] if g.dtype in FLOAT and len(axes) > 2 else []):
            g.layer(kind, inputs, source, "Reducer", keepDims=keep)
    for axis in 1, -1:
        g.layer("ARG_MAX", [x, g.integers(axis)], x, "ArgMax", "int64", outputType=schema.TensorType.INT64)
        g.layer("ARG_MIN", [x, g.integers([axis])], x, "ArgMin", "int32", outputType=schema.TensorType.INT32)


def normalisations(g: Graph) -> None:
    for x in g.input(2, 5, 6, 19), g.input(3, 4):
        g.layer("SOFTMAX", [x], PROBABILITY, "Softmax", beta=1.5)
        g.layer("LOG_SOFTMAX", [x], LOG_PROBABILITY)
        g.layer("L2_NORMALIZATION", [x], UNIT, "L2Norm")


def resizes(g: Graph) -> None:
    x = g.input(2, 6, 7, 5)
    for size, rule in product(((12, 14), (17, 10), (4, 3), (1, 7)), ("", "alignCorners", "halfPixelCenters")):
        fields = {rule: True} if rule else {}
        g.layer("RESIZE_BILINEAR", [x, g.integers(size)], x, "ResizeBilinear", "", **fields)
        g.layer("RESIZE_NEAREST_NEIGHBOR", [x, g.integers(size)], x, "ResizeNearestNeighbor", "", **fields)


def moves(g: Graph) -> None:
    x, matrix = g.input(2, 4, 6, 12), g.input(5, 7)
    value = g.constant(g.draw((), (-3, 4), g.dtype), x.quantization)
    for source, widths in (
        (x, [[0, 0], [1, 2], [3, 0], [0, 0]]),
        (x, [[1, 0], [0, 1], [0, 0], [2, 3]]),
        (matrix, [[1, 2], [3, 4]]),
    ):
        g.layer("PAD", [source, g.integers(widths)], x)
        g.layer("PADV2", [source, g.integers(widths), value], x)
        for mode in schema.MirrorPadMode.REFLECT, schema.MirrorPadMode.SYMMETRIC:
            g.layer("MIRROR_PAD", [source, g.integers(widths)], x, "MirrorPad", mode=mode)
    for axis in range(-1, 3):
        shape = list(x.shape)
        shape[axis] = 3
        g.layer("CONCATENATION", [x, g.input(*shape), x], x, "Concatenation", axis=axis)
    g.layer("CONCATENATION", [matrix, g.random_constant(2, 7)], x, "Concatenation", axis=0)
    if g.dtype == "uint8":
        g.layer("CONCATENATION", [matrix, g.input(5, 2, span=(-1, 1))], (-2, 4), "Concatenation", axis=1)
    g.layer("DEPTH_TO_SPACE", [x], x, "DepthToSpace", blockSize=2)
    g.layer("SPACE_TO_DEPTH", [x], x, "SpaceToDepth", blockSize=2)
    g.layer("RESHAPE", [x, g.integers([3, 8, -1])], x)
    expanded = g.layer("EXPAND_DIMS", [matrix, g.integers(1)], x)
    g.layer("SQUEEZE", [expanded], x, "Squeeze", squeezeDims=[1])


def rearrangements(g: Graph) -> None:
    x, matrix = g.input(2, 5, 6, 7), g.input(5, 7)
    for source, order in (x, [0, 3, 1, 2]), (x, [3, 2, 1, 0]), (matrix, [1, 0]):
        g.layer("TRANSPOSE", [source, g.integers(order)], x, "Transpose")
    g.layer("SLICE", [x, g.integers([1, 0, 2, 3]), g.integers([1, -1, 3, -1])], x, "Slice")
    for begins, ends, steps, fields in (
        ([0, 1, -1, 0], [2, 9, 0, 7], [1, 2, -2, 3], {}),
        ([1, 2, 3], [0, 4, 1], [1, 1, -1], {"beginMask": 6, "endMask": 1}),
        ([1, -1, 0], [2, 0, 4], [1, 1, 1], {"shrinkAxisMask": 3}),
        ([0, 0, 2, 1], [0, 0, 3, 6], [1, 1, 1, 2], {"ellipsisMask": 1, "newAxisMask": 2, "shrinkAxisMask": 4}),
        ([0, 1, 2, 3], [1, 2, 3, 4], [1, 1, 1, 1], {"offset": True}),
    ):
        g.layer("STRIDED_SLICE", [x, *map(g.integers, (begins, ends, steps))], x, "StridedSlice", "", **fields)
    g.layer("REVERSE_V2", [x, g.integers([2])], x, "ReverseV2")
    g.layer("TILE", [x, g.integers([1, 2, 1, 3])], x, "Tile")
    g.layer("BROADCAST_TO", [g.input(5, 1), g.integers([3, 5, 4])], x, "BroadcastTo")
    g.model.operatorCodes[-1].version = 2  # Its first.
    for axis in 0, 1, -1:
        g.layer("PACK", [matrix, g.input(5, 7), g.random_constant(5, 7)], x, "Pack", valuesCount=3, axis=axis)


def several_outputs(g: Graph) -> None:
    for x in g.input(2, 3, 4, 6), g.input(2, 3, 2, 4, 6):
        g.layer("SPLIT", [g.integers(1), x], x, "Split", numSplits=3)
        g.more_outputs(g.dtype, g.dtype)
        g.layer("SPLIT_V", [x, g.integers([1, -1]), g.integers(-2)], x, "SplitV", numSplits=2)
        g.more_outputs(g.dtype)
        g.layer("UNPACK", [x], x, "Unpack", num=2, axis=0)
        g.more_outputs(g.dtype)
    x = g.input(3, 200)
    g.layer("TOPK_V2", [x, g.integers(9)], x, "TopKV2")
    g.more_outputs("int32")


def many_axes(g: Graph) -> None:
    x = g.input(2, 3, 4, 2, 5)
    for order in [0, 1, 2, 4, 3], [4, 2, 0, 3, 1]:
        g.layer("TRANSPOSE", [x, g.integers(order)], x, "Transpose")
    g.layer("SLICE", [x, g.integers([1, 0, 2, 0, 3]), g.integers([1, 2, -1, 2, 1])], x, "Slice")
    subscript = map(g.integers, ([1, 2, 0, 0, 4], [2, 0, 4, 2, 0], [1, -1, 2, 1, -2]))
    g.layer("STRIDED_SLICE", [x, *subscript], x, "StridedSlice", shrinkAxisMask=1)
    g.layer("TILE", [x, g.integers([2, 1, 1, 3, 1])], x, "Tile")
    g.layer("PAD", [x, g.integers([[0, 0], [1, 2], [0, 0], [0, 0], [1, 0]])], x)
    g.layer("CONCATENATION", [x, g.input(2, 1, 4, 2, 5)], x, "Concatenation", axis=1)
    g.layer("ARG_MAX", [x, g.integers(1)], x, "ArgMax", "int32", outputType=schema.TensorType.INT32)
    g.layer("MEAN", [x, g.integers([3])], x, "Reducer")
    g.layer("ADD", [x, g.input(3, 1, 2, 1)], (-6, 8), "Add")

    # Two ways in which detectors write a nearest resize, and how segmenters write a dilated convolution.
    image = g.input(1, 3, 4, 5)
    wide = g.layer("PACK", [image] * 2, x, "Pack", valuesCount=2, axis=3)
    g.layer("RESHAPE", [g.layer("PACK", [wide] * 2, x, "Pack", valuesCount=2, axis=2), g.integers([1, 6, 8, 5])], x)
    g.layer("MUL", [g.input(1, 3, 1, 4, 1, 5), g.random_constant(1, 1, 2, 1, 2, 1)], (-12, 16), "Mul")
    cells = [g.integers([2, 3]), g.integers([[1, 0], [2, 0]])]
    g.layer("BATCH_TO_SPACE_ND", [g.layer("SPACE_TO_BATCH_ND", [g.input(2, 3, 4, 5), *cells], x), *cells], x)


def look_ups(g: Graph) -> None:
    x, table = g.input(2, 5, 6, 7), g.random_constant(11, 8)

    def indices(*shape: int, below: int = 5) -> Tensor:
        return g.input(*shape, span=(0, below), dtype="int32")

    for source, places, fields in (
        (x, indices(9), {"axis": 2}),
        (x, indices(), {"axis": -1}),
        (x, indices(3, 2), {"axis": 1}),
        (x, indices(2, 4), {"axis": 2, "batchDims": 1}),
        (table, indices(2, 3), {"axis": 0}),
    ):
        g.layer("GATHER", [source, places], x, "Gather", "", **fields)
    g.layer("EMBEDDING_LOOKUP", [indices(4), table], x)
    for depth in range(1, 5):
        g.layer("GATHER_ND", [x, indices(3, 2, depth, below=2)], x)
    if g.dtype in FLOAT:
        g.layer("SCATTER_ND", [indices(9, 2, below=3), g.input(9, 4), g.integers([3, 5, 4])], x)
        for axis, exclusive, reverse in (1, False, False), (-1, True, False), (2, True, True):
            g.layer("CUMSUM", [x, g.integers(axis)], x, "Cumsum", exclusive=exclusive, reverse=reverse)


def masks(g: Graph) -> None:
    a, b = g.input(2, 5, 7), g.input(5, 1)
    for kind in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
        g.layer(kind, [a, b], a, dtype="bool")
    first, second = g.input(2, 5, 7, dtype="bool"), g.input(5, 1, dtype="bool")
    for kind, inputs in ("LOGICAL_AND", [first, second]), ("LOGICAL_OR", [second, first]), ("LOGICAL_NOT", [first]):
        g.layer(kind, inputs, a, dtype="bool")
    g.layer("SELECT_V2", [second, a, g.input(7)], a)
    for condition in first, g.input(2, dtype="bool"):
        g.layer("SELECT", [condition, a, g.input(2, 5, 7)], a)


def integers(g: Graph) -> None:
    positive = g.input(3, 19, span=(0, 100))
    for dtype in "int32", "bool", "float32", *([] if g.dtype in FLOAT else ["uint8", "int8"]):
        g.layer("CAST", [positive], (0, 1), dtype=dtype)
    if g.dtype not in FLOAT:
        return
    a, b = g.input(3, 19, span=(-900, 900), dtype="int32"), g.integers([[7], [-3], [48]])
    for kind in "ADD", "SUB", "MUL", "DIV":
        g.layer(kind, [a, b], a, kind.title(), "int32", fusedActivationFunction=RELU if kind == "SUB" else 0)
    for kind in "FLOOR_DIV", "FLOOR_MOD", "MINIMUM", "MAXIMUM":
        g.layer(kind, [a, b], a, dtype="int32")
    g.layer("LESS", [a, b], a, dtype="bool")
    g.layer("POW", [a, g.integers(3)], a, dtype="int32")
    g.layer("PACK", [a, a], a, "Pack", "int32", valuesCount=2, axis=1)
    for source in a, g.input(19, dtype="bool"):
        g.layer("CAST", [source], a)
    for kind in "FLOOR_DIV", "FLOOR_MOD":
        g.layer(kind, [g.input(3, 19), g.random_constant(19, span=(0.3, 2))], a)
    g.layer("POW", [g.input(3, 19, span=(0.1, 3)), g.input(19)], a)


def detection(g: Graph) -> None:
    if g.dtype == "int8":
        return
    inputs = g.input(1, 300, 4, span=(-2, 2)), g.input(1, 300, 6, span=(0, 1)), g.random_constant(300, 4, span=(0.1, 1))
    for regular, most, threshold in (False, 20, 0.3), (True, 20, 0.3), (False, 150, 0.97):
        limits = {"max_detections": most, "max_classes_per_detection": 1, "detections_per_class": 7}
        thresholds = {"nms_score_threshold": threshold, "nms_iou_threshold": 0.4}
        g.detection(*inputs, num_classes=5, use_regular_nms=regular, **limits, **thresholds)


def conversions(g: Graph) -> None:
    if g.dtype in FLOAT:
        # Weights that are stored in 16 bits, and a shape that is worked out at run time. The exporter folds both.
        x = g.input(2, 3, 4, 5)
        unpacked = g.layer("DEQUANTIZE", [g.constant(np.linspace(-1, 1, 5, dtype=np.float16))], x)
        shape = g.layer("SHAPE", [x], x, "Shape", "int32", outType=schema.TensorType.INT32)
        g.layer("RESHAPE", [g.layer("MUL", [x, unpacked], x, "Mul"), shape], x)
        return
    x = g.layer("QUANTIZE", [g.input(2, 5, 6, 7, dtype="float32")], (-2, 4))
    g.layer("DEQUANTIZE", [x], x, dtype="float32")
    for dtype, span in product(("uint8", "int8"), ((-2, 4), (-1, 3.3))):
        g.layer("QUANTIZE", [x], span, dtype=dtype)


def chain(g: Graph) -> None:
    """Layers that need not give LiteRT's bytes, and between them a convolution, which must."""
    x = g.input(1, 6, 6, 8)
    x = g.layer("RESIZE_BILINEAR", [x, g.integers([13, 11])], x, "ResizeBilinear", halfPixelCenters=True)
    x = g.layer("CONV_2D", [x, *g.weights(x, 8, 3, 3, 8)], (-7, 7), "Conv2D", strideH=1, strideW=1)
    x = g.layer("LEAKY_RELU", [x], (-1.5, 7), "LeakyRelu", alpha=0.2)
    gate = g.layer("MEAN", [x, g.integers([1, 2])], (-1, 4), "Reducer", keepDims=True)
    g.layer("MUL", [x, g.layer("SOFTMAX", [gate], PROBABILITY, "Softmax", beta=1.0)], (-1, 3), "Mul")


GROUPS: list[Callable[[Graph], None]] = [
    activations,
    elementwise,
    products,
    dynamic_range,
    pools,
    reductions,
    normalisations,
    resizes,
    moves,
    rearrangements,
    several_outputs,
    many_axes,
    look_ups,
    masks,
    integers,
    detection,
    conversions,
    chain,
]
