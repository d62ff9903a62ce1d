"""Times LiteRT with its default delegate, which is today's XNNPACK, in turns with Lathe."""

import json
import math
import subprocess
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from layers import Layer, fastest, read_layers
from numpy.typing import NDArray


def lathe_report(program: Path, *arguments: object) -> Any:
    command = [str(program), *map(str, arguments), "--format", "json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def load(model: bytes, threads: int) -> Any:
    """An interpreter with random values in its input."""
    interpreter = Interpreter(model_content=model, num_threads=threads)
    interpreter.allocate_tensors()
    (detail,) = interpreter.get_input_details()
    values = np.random.default_rng(1).integers(0, 256, detail["shape"]).astype(detail["dtype"])
    interpreter.set_tensor(detail["index"], values)
    return interpreter


def compare_network(lathe_net: Path, model: Path, network: Path, passes: int) -> None:
    """`network` must be the export of `model`."""
    print(f"{model.name} against LiteRT {version('ai-edge-litert')}, fastest run")
    print(f"{'threads':>7} {'LiteRT, ms':>11} {'Lathe, ms':>10} {'ratio':>7}")
    for threads in (1, 2):
        theirs = ours = math.inf
        for _ in range(passes):
            # The interpreter is gone, and its threads with it, before Lathe's turn.
            theirs = min(theirs, fastest(load(model.read_bytes(), threads).invoke, 1))
            ours = min(ours, lathe_report(lathe_net, network, "--threads", threads, "--min-time", 1.5)["microseconds"])
        print(f"{threads:7} {theirs / 1e3:11.2f} {ours / 1e3:10.2f} {theirs / ours:6.2f}x")


def fill(record: Any, **fields: object) -> Any:
    vars(record).update(fields)
    return record


def convolution_model(layer: Layer) -> bytes:
    """LiteRT pads SAME or not at all; where SAME gives another output size, the input comes padded."""
    sizes = (layer.h, layer.w)
    extents = [(taps - 1) * layer.dilation + 1 for taps in (layer.kh, layer.kw)]
    outputs = [(size + 2 * layer.pad - extent) // layer.stride + 1 for size, extent in zip(sizes, extents)]
    same = layer.pad > 0 and outputs == [-(-size // layer.stride) for size in sizes]
    inputs = [size if same else size + 2 * layer.pad for size in sizes]
    channels = layer.out_c or layer.c

    operator = fill(schema.OperatorT(), inputs=[0, 1, 2], outputs=[3])
    if layer.op == "conv":
        code, filter_shape = schema.BuiltinOperator.CONV_2D, [channels, layer.kh, layer.kw, layer.c]
        fill(operator, builtinOptionsType=schema.BuiltinOptions.Conv2DOptions, builtinOptions=schema.Conv2DOptionsT())
    else:
        code, filter_shape = schema.BuiltinOperator.DEPTHWISE_CONV_2D, [1, layer.kh, layer.kw, channels]
        options = fill(schema.DepthwiseConv2DOptionsT(), depthMultiplier=channels // layer.c)
        fill(operator, builtinOptionsType=schema.BuiltinOptions.DepthwiseConv2DOptions, builtinOptions=options)
    fill(operator.builtinOptions, padding=schema.Padding.SAME if same else schema.Padding.VALID)
    fill(operator.builtinOptions, strideH=layer.stride, strideW=layer.stride)
    fill(operator.builtinOptions, dilationHFactor=layer.dilation, dilationWFactor=layer.dilation)

    def constant(count: int) -> Any:
        values: NDArray[np.float32] = np.random.default_rng(2).uniform(-1, 1, count).astype(np.float32)
        return fill(schema.BufferT(), data=values.view(np.uint8))

    shapes = [[layer.n, *inputs, layer.c], filter_shape, [channels], [layer.n, *outputs, channels]]
    tensors = [fill(schema.TensorT(), shape=shape, buffer=buffer) for shape, buffer in zip(shapes, (0, 1, 2, 0))]
    model = fill(
        schema.ModelT(),
        version=3,
        operatorCodes=[fill(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[fill(schema.SubGraphT(), tensors=tensors, inputs=[0], outputs=[3], operators=[operator])],
        buffers=[schema.BufferT(), constant(math.prod(filter_shape)), constant(channels)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def compare_layers(lathe_bench: Path, workloads: Path, passes: int) -> None:
    layers = [layer for layer in read_layers(workloads) if layer.op in ("conv", "depthwise")]
    if not layers:
        return
    ours = {layer.name: math.inf for layer in layers}
    theirs = dict(ours)
    selection = ("--op", "conv,depthwise", "--type", "F32", "--layout", "NHWC")
    for _ in range(passes):
        for result in lathe_report(lathe_bench, "--workloads", workloads, *selection)["results"]:
            ours[result["name"]] = min(ours[result["name"]], result["microseconds"])
        for layer in layers:
            theirs[layer.name] = min(theirs[layer.name], fastest(load(convolution_model(layer), 1).invoke, 0.1))

    print(f"F32 NHWC layers against LiteRT {version('ai-edge-litert')}, one thread, fastest call")
    print(f"{'layer':26} {'LiteRT, us':>11} {'Lathe, us':>10} {'ratio':>7}")
    for name, microseconds in ours.items():
        print(f"{name:26} {theirs[name]:11.1f} {microseconds:10.1f} {theirs[name] / microseconds:6.2f}x")
    for op in sorted({layer.op for layer in layers}):
        mean = geometric_mean(theirs[layer.name] / ours[layer.name] for layer in layers if layer.op == op)
        print(f"{op + ', geometric mean':49} {mean:6.2f}x")
