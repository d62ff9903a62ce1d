"""Rewrites the custom operators that are builtins under another name, as LiteRT alone cannot run those."""

import struct
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TRANSPOSED = b"Convolution2DTransposeBias"  # MediaPipe's.


def rewrite_transposed(model: Any, graph: Any, operator: Any) -> None:
    """Its options are the bytes of a C struct, in which SAME padding is 1."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", bytes(operator.customOptions))
    options = operator.builtinOptions = schema.TransposeConvOptionsT()
    options.padding = schema.Padding.SAME if padding == 1 else schema.Padding.VALID
    options.strideW, options.strideH = stride_w, stride_h
    operator.builtinOptionsType, operator.customOptions = schema.BuiltinOptions.TransposeConvOptions, None

    sizes, tensor = schema.BufferT(), schema.TensorT()
    sizes.data = np.array(graph.tensors[operator.outputs[0]].shape, "<i4").view(np.uint8)
    tensor.shape, tensor.type, tensor.buffer = [4], schema.TensorType.INT32, len(model.buffers)
    x, weights, bias = operator.inputs
    operator.inputs = [len(graph.tensors), weights, x, bias]
    model.buffers.append(sizes)
    graph.tensors.append(tensor)


def with_builtins(content: bytes) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    codes = model.operatorCodes or []
    if all(code.customCode != TRANSPOSED for code in codes):
        return content
    for graph in model.subgraphs:
        for operator in graph.operators:
            if codes[operator.opcodeIndex].customCode == TRANSPOSED:
                rewrite_transposed(model, graph, operator)
    for code in codes:
        if code.customCode == TRANSPOSED:
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.TRANSPOSE_CONV
            code.customCode, code.version = None, 3  # The first with a bias.
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
