"""Runs a .tflite model on LiteRT's reference kernels, and writes a network file for lathe-net.

The file holds the input, the constants, and what each layer gave. docs/benchmarks.md describes the format.
"""

import argparse
import json
import struct
import subprocess
import sys
import warnings
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, Optional

import numpy as np
import safetensors.numpy
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

Array = NDArray[Any]
Json = dict[str, Any]

READ_PHOTO = Path(__file__).resolve().parents[1] / "common/read_photo.sh"


def names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


BUILTINS = names(schema.BuiltinOperator)
DTYPES = {"float32": "F32", "uint8": "U8", "int8": "I8", "int32": "I32"}

# The schema's fields, and what a network file calls them.
NUMBERS = {
    "adjX": "adj_x",
    "adjY": "adj_y",
    "alignCorners": "align_corners",
    "alpha": "alpha",
    "approximate": "approximate",
    "axis": "axis",
    "beta": "beta",
    "blockSize": "block_size",
    "halfPixelCenters": "half_pixel_centers",
}
ENUMS = {
    "fusedActivationFunction": ("activation", names(schema.ActivationFunctionType)),
    "mode": ("mode", names(schema.MirrorPadMode)),
    "padding": ("padding", names(schema.Padding)),
}
PAIRS = {
    "dilation": ("dilationHFactor", "dilationWFactor"),
    "kernel": ("filterHeight", "filterWidth"),
    "stride": ("strideH", "strideW"),
}

# In 8 bits, Lathe gives LiteRT's bytes for these, so a checksum is enough. Any other layer's output is stored.
SAME_BYTES = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "BATCH_MATMUL"),
    *("ADD", "SUB", "SQUARED_DIFFERENCE", "PRELU", "MINIMUM", "MAXIMUM"),
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "REDUCE_MIN", "REDUCE_MAX"),
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "PAD", "PADV2", "MIRROR_PAD"),
    *("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "RESIZE_NEAREST_NEIGHBOR"),
}

# The most that float layers' outputs add to a file. lathe-net goes on from them, so rounding does not add up.
FLOAT_BYTES = 512 << 20


def key(index: int) -> str:
    """An optional input that is absent has the index -1, and the empty name."""
    return f"t{index}" if index >= 0 else ""


def type_of(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    return BUILTINS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def options_of(operator: Any) -> Json:
    fields = vars(operator.builtinOptions) if operator.builtinOptions else {}
    return (
        {name: fields[field] for field, name in NUMBERS.items() if field in fields}
        | {name: words[fields[field]] for field, (name, words) in ENUMS.items() if field in fields}
        | {name: [fields[h], fields[w]] for name, (h, w) in PAIRS.items() if h in fields}
    )


def read_photo(path: Path, shape: list[int], dtype: Any) -> Array:
    """As lathe-net reads one: the centre, scaled to the input, from 0 to 255 or less 128 for a signed type."""
    if len(shape) != 4 or shape[0] != 1 or shape[3] not in (1, 3):
        raise ValueError(f"a photo needs an input that is one image of 1 or 3 channels, not {shape}")
    command = ["sh", str(READ_PHOTO), *map(str, (shape[2], shape[1], shape[3], 100))]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=False)
    if done.returncode:
        raise ValueError(f"{path}: {done.stderr.decode(errors='replace').strip()}")
    pixels: Array = np.rint(np.frombuffer(done.stdout, ">u2") / 257) - (128 if dtype == np.int8 else 0)
    return pixels.astype(dtype).reshape(shape)


def make_input(detail: Json, path: Optional[Path], random: np.random.Generator) -> Array:
    shape, dtype = detail["shape"].tolist(), detail["dtype"]
    if path is not None and path.suffix == ".npy":
        values: Array = np.load(path)
        return values
    if path is not None:
        return read_photo(path, shape, dtype)
    if dtype in (np.uint8, np.int8):
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return np.asarray(random.random(shape), dtype)


def open_reference(content: bytes) -> Any:
    if content[4:8] != b"TFL3":
        raise ValueError("this is not a .tflite model")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That keeping every tensor takes memory.
        interpreter = Interpreter(
            model_content=content,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
    interpreter.allocate_tensors()
    return interpreter


def layers_of(model: Any) -> list[Any]:
    """Without what a fixed input size makes constant: sums of sizes, and weights that are only unpacked."""
    graph = model.subgraphs[0]
    varying, layers = set(graph.inputs), []
    for operator in graph.operators:
        if type_of(model, operator) != "SHAPE" and varying.intersection(operator.inputs):
            varying.update(operator.outputs)
            layers.append(operator)
    return layers


class Export:
    """A model's tensors and layers, from an interpreter that has run it."""

    def __init__(self, content: bytes, interpreter: Any) -> None:
        self.interpreter = interpreter
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        self.graph = self.model.subgraphs[0]
        self.stored: dict[str, Array] = {}
        self.tensors: Json = {}
        self.operators: list[Json] = []
        self.written: set[int] = set()
        for operator in layers_of(self.model):
            kind = type_of(self.model, operator)
            try:
                self.add_layer(kind, operator)
            except ValueError as error:
                raise ValueError(f"layer {len(self.operators)} ({kind}): {error}") from None
        self.store_floats()

    def store_floats(self) -> None:
        """The smallest first. A layer that does not fit keeps its statistics."""
        floats = [index for index in self.written if self.tensors[key(index)]["dtype"] == "F32"]
        room = FLOAT_BYTES
        for size, index in sorted((self.values(index).nbytes, index) for index in floats):
            room -= size
            if room >= 0:
                self.add_tensor(index, store=True)

    def values(self, index: int) -> Array:
        values: Array = np.asarray(self.interpreter.get_tensor(index))
        if values.dtype == np.int64:  # Axes, sizes and indices.
            values = values.astype(np.int32)
        if values.dtype.name not in DTYPES:
            raise ValueError(f"the tensor {key(index)} is {values.dtype}, which Lathe does not have")
        return values

    def add_tensor(self, index: int, *, store: bool) -> Array:
        tensor, values = self.graph.tensors[index], self.values(index)
        name = (tensor.name or b"").decode(errors="replace")
        self.tensors[key(index)] = {"name": name, "dtype": DTYPES[values.dtype.name], "shape": values.shape}
        if store:
            self.stored[key(index)] = np.ascontiguousarray(values)
        if values.itemsize == 1:
            given = tensor.quantization
            scale, zero_point = ([1], [0]) if given is None or given.scale is None else (given.scale, given.zeroPoint)
            self.stored[f"{key(index)}.scale"] = np.array(scale, np.float32)
            self.stored[f"{key(index)}.zero_point"] = np.array(zero_point, np.int32)
        return values

    def add_layer(self, kind: str, operator: Any) -> None:
        if len(operator.outputs) != 1:
            raise ValueError(f"it has {len(operator.outputs)} outputs, and a network file has one for each layer")
        # A reshape's output has the shape already, and as an input that of a scalar would be empty.
        inputs = [int(index) for index in operator.inputs[: 1 if kind == "RESHAPE" else None]]
        for index in inputs:
            # Which of two nearly equal floats is the greater depends on rounding, so lathe-net needs to see them.
            if index >= 0 and (index not in self.written or kind in ("ARG_MAX", "ARG_MIN")):
                self.add_tensor(index, store=True)

        output = int(operator.outputs[0])
        dtype = self.values(output).dtype
        approximate = dtype != np.float32 and kind not in SAME_BYTES
        values = self.add_tensor(output, store=approximate or output in self.graph.outputs)
        self.written.add(output)
        layer: Json = {"type": kind, "inputs": [key(index) for index in inputs], "output": key(output)}
        layer |= {"options": options_of(operator), "crc32": zlib.crc32(values.tobytes())}
        if kind == "FULLY_CONNECTED" and approximate:
            layer["options"]["rounds_once"] = True  # TensorFlow Lite 2.19 rounded twice, as Lathe does.
        if dtype == np.float32:
            if not np.isfinite(values).all():
                raise ValueError("its output has infinities or NaNs; try another input")
            wide = values.astype(np.float64)
            layer["stats"] = {"min": wide.min(), "max": wide.max(), "mean": wide.mean(), "rms": (wide**2).mean() ** 0.5}
        self.operators.append(layer)

    def encode(self) -> bytes:
        """A model's later inputs become constants, and its later outputs are checked as any layer's is."""
        results = [index for index in self.graph.outputs if index in self.written]
        if not results:
            raise ValueError("no layer writes an output")
        source, result = self.graph.inputs[0], results[0]
        self.add_tensor(source, store=True)
        metadata = {
            "oracle": f"LiteRT {version('ai-edge-litert')}, reference kernels",
            "input": key(source),
            "output": key(result),
            "tensors": json.dumps(self.tensors, separators=(",", ":")),
            "operators": json.dumps(self.operators, separators=(",", ":")),
        }
        return bytes(safetensors.numpy.save(self.stored, metadata))


def export(content: bytes, interpreter: Any, inputs: list[Array]) -> Export:
    for detail, values in zip(interpreter.get_input_details(), inputs):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return Export(content, interpreter)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev export", description=__doc__)
    parser.add_argument("model", type=Path, help="a .tflite file")
    parser.add_argument("destination", type=Path, help="the .safetensors file to write")
    parser.add_argument(
        "--input",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a photo or a .npy array, for each of the model's inputs in turn; the rest are random",
    )
    args = parser.parse_args()
    try:
        content = args.model.read_bytes()
        interpreter = open_reference(content)
        details, random = interpreter.get_input_details(), np.random.default_rng(1)
        if not details or len(args.input) > len(details):
            raise ValueError(f"it has {len(details)} inputs, and --input names {len(args.input)}")
        paths = args.input + [None] * (len(details) - len(args.input))
        network = export(content, interpreter, [make_input(*pair, random) for pair in zip(details, paths)])
        args.destination.write_bytes(network.encode())
    except (OSError, RuntimeError, ValueError, struct.error) as error:
        print(f"cannot export {args.model}: {error}", file=sys.stderr)
        return 2
    print(f"{args.destination}: {len(network.operators)} layers")
    return 0


if __name__ == "__main__":
    sys.exit(main())
