"""Runs a .tflite model on LiteRT's reference kernels, and writes a network file for lathe::Model and lathe-net.

The file holds the constants, and unless it is for shipping the inputs and what each layer gave. docs/networks.md
describes the format.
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
from custom_operators import with_builtins
from flatbuffers import flexbuffers
from known_operators import DETECTION, KNOWN, SAME_BYTES
from numpy.typing import NDArray

Array = NDArray[Any]
Json = dict[str, Any]

READ_PHOTO = Path(__file__).resolve().parents[1] / "common/read_photo.sh"


def names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


BUILTINS = names(schema.BuiltinOperator)
DTYPES = {"float32": "F32", "uint8": "U8", "int8": "I8", "int32": "I32", "bool": "BOOL"}

# The schema's fields, and what a network file calls them.
NUMBERS = {
    "adjX": "adj_x",
    "adjY": "adj_y",
    "alignCorners": "align_corners",
    "alpha": "alpha",
    "approximate": "approximate",
    "axis": "axis",
    "batchDims": "batch_dims",
    "beginMask": "begin_mask",
    "beta": "beta",
    "blockSize": "block_size",
    "ellipsisMask": "ellipsis_mask",
    "endMask": "end_mask",
    "exclusive": "exclusive",
    "halfPixelCenters": "half_pixel_centers",
    "newAxisMask": "new_axis_mask",
    "offset": "offset",
    "reverse": "reverse",
    "shrinkAxisMask": "shrink_axis_mask",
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

# The most that float layers' outputs add to a file. lathe-net goes on from them, so rounding does not add up.
FLOAT_BYTES = 512 << 20


def key(index: int) -> str:
    """An optional input that is absent has the index -1, and the empty name."""
    return f"t{index}" if index >= 0 else ""


def type_of(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    custom = str(code.customCode or b"", "utf-8", "replace")
    return custom or BUILTINS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def options_of(operator: Any) -> Json:
    if operator.customOptions is not None and len(operator.customOptions):
        custom = flexbuffers.Loads(bytes(operator.customOptions))
        return {name: bool(x) if name == "use_regular_nms" else x for name, x in custom.items() if name[0] != "_"}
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


def read_model(path: Path) -> bytes:
    content = path.read_bytes()
    if content[4:8] != b"TFL3":
        raise ValueError("this is not a .tflite model")
    content = with_builtins(content)
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    # LiteRT works out the constant parts, and lacks other custom operators too.
    used = {type_of(model, operator) for operator in layers_of(model)}
    used |= {code.customCode.decode(errors="replace") for code in model.operatorCodes or [] if code.customCode}
    if missing := sorted(used - KNOWN):
        raise ValueError(f"it has operators that Lathe lacks: {', '.join(missing)}")
    return content


def open_reference(content: bytes) -> Any:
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
    for operator in graph.operators or []:
        if type_of(model, operator) not in ("SHAPE", "RANK", "ZEROS_LIKE") and varying.intersection(operator.inputs):
            varying.update(operator.outputs)
            layers.append(operator)
    return layers


class Export:
    """A model's tensors and layers, from an interpreter that has run it."""

    def __init__(self, content: bytes, interpreter: Any, *, checks: bool = True) -> None:
        self.checks = checks
        self.interpreter = interpreter
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        self.graph = self.model.subgraphs[0]
        self.stored: dict[str, Array] = {}
        self.tensors: Json = {}
        self.operators: list[Json] = []
        self.written: set[int] = set()
        self.rows_in_use: dict[int, int] = {}  # LiteRT leaves the rest of a list of detections unwritten.
        for index in self.graph.inputs:
            self.add_tensor(index, store=True)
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
        values: Array = np.array(self.interpreter.get_tensor(index))
        if index in self.rows_in_use:
            values[:, self.rows_in_use[index] :] = 0
        if values.dtype == np.int64:  # Axes, sizes and indices.
            values = np.asarray(np.clip(values, -(2**31), 2**31 - 1), np.int32)
        if values.dtype.name not in DTYPES:
            raise ValueError(f"the tensor {key(index)} is {values.dtype}, which Lathe does not have")
        return values

    def add_tensor(self, index: int, *, store: bool) -> Array:
        tensor, values = self.graph.tensors[index], self.values(index)
        name = (tensor.name or b"").decode(errors="replace")
        entry = self.tensors.setdefault(key(index), {"dtype": DTYPES[values.dtype.name], "shape": values.shape})
        if self.checks:
            entry["name"] = name
        if store and (self.checks or not (index in self.written or index in self.graph.inputs)):
            self.stored[key(index)] = np.array(values, order="C")
        if values.dtype in (np.uint8, np.int8):
            given = tensor.quantization
            scale, zero_point = ([1], [0]) if given is None or given.scale is None else (given.scale, given.zeroPoint)
            self.stored[f"{key(index)}.scale"] = np.array(scale, np.float32)
            self.stored[f"{key(index)}.zero_point"] = np.array(zero_point, np.int32)
        return values

    def add_layer(self, kind: str, operator: Any) -> None:
        # A reshape's output has the shape already, and as an input that of a scalar would be empty.
        inputs = [int(index) for index in operator.inputs[: 1 if kind == "RESHAPE" else None]]
        for index in inputs:
            # Which of two nearly equal floats is the greater depends on rounding, so lathe-net needs to see them.
            if index >= 0 and (index not in self.written or kind in ("ARG_MAX", "ARG_MIN")):
                self.add_tensor(index, store=True)

        outputs = [int(index) for index in operator.outputs]
        options = options_of(operator)
        if kind == "RESHAPE" and -1 in (sizes := self.new_sizes(operator)):
            options["free_axis"] = sizes.index(-1)
        if kind == DETECTION:
            self.mark_detections(outputs, options)
        for index in outputs:
            self.written.add(index)
            approximate = self.values(index).dtype != np.float32 and kind not in SAME_BYTES
            values = self.add_tensor(index, store=approximate or index in self.graph.outputs)
            if self.checks:
                self.tensors[key(index)] |= expectation(values)
            if kind == "FULLY_CONNECTED" and approximate:
                options["rounds_once"] = True  # TensorFlow Lite 2.19 rounded twice, as Lathe does.
        keys = {"inputs": list(map(key, inputs)), "outputs": list(map(key, outputs))}
        self.operators.append({"type": kind, **keys, "options": options})

    def mark_detections(self, outputs: list[int], options: Json) -> None:
        rows = 1 if options.get("use_regular_nms") else options["max_classes_per_detection"]
        self.rows_in_use |= dict.fromkeys(outputs[:3], rows * int(self.values(outputs[3]).item()))

    def new_sizes(self, reshape: Any) -> list[int]:
        if len(reshape.inputs) > 1 and reshape.inputs[1] >= 0:
            return list(self.values(int(reshape.inputs[1])).ravel())
        sizes = getattr(reshape.builtinOptions, "newShape", None)
        return [] if sizes is None else list(sizes)

    def ports(self, kind: str, indices: list[int]) -> list[Json]:
        """Named as in the model's signature, else as their tensors are."""
        signatures = [signature for signature in self.model.signatureDefs or [] if signature.subgraphIndex == 0]
        given = {entry.tensorIndex: entry.name for entry in getattr(signatures[0], kind)} if signatures else {}
        ports: dict[str, int] = {}
        for index in indices:
            name = (given.get(index) or self.graph.tensors[index].name or b"").decode(errors="replace") or key(index)
            ports[f"{name}:{len(ports)}" if name in ports else name] = index
        return [{"name": name, "tensor": key(index)} for name, index in ports.items()]

    def encode(self) -> bytes:
        results = [int(index) for index in self.graph.outputs if index in self.written]
        if not results:
            raise ValueError("no layer writes an output")
        lists = {
            "inputs": self.ports("inputs", list(map(int, self.graph.inputs))),
            "outputs": self.ports("outputs", results),
            "tensors": self.tensors,
            "operators": self.operators,
        }
        metadata = {name: json.dumps(value, separators=(",", ":")) for name, value in lists.items()}
        metadata |= {"format": "2", "oracle": f"LiteRT {version('ai-edge-litert')}, reference kernels"}
        constants = self.tensors.keys() - set(map(key, [*self.written, *self.graph.inputs]))
        stored = {name: halved(values) if name in constants else values for name, values in self.stored.items()}
        return bytes(safetensors.numpy.save(stored, metadata))


def expectation(values: Array) -> Json:
    if values.dtype != np.float32:
        return {"crc32": zlib.crc32(values.tobytes())}
    if not np.isfinite(values).all():
        raise ValueError("its output has infinities or NaNs; try another input")
    wide = values.astype(np.float64)
    return {"stats": {"min": wide.min(), "max": wide.max(), "mean": wide.mean(), "rms": (wide**2).mean() ** 0.5}}


def halved(values: Array) -> Array:
    """In F16 if that loses nothing, as when the model stored them so."""
    with np.errstate(over="ignore"):
        fits = values.dtype == np.float32 and np.array_equal(values.astype(np.float16), values)
    return values.astype(np.float16) if fits else values


def export(content: bytes, interpreter: Any, inputs: list[Array], *, checks: bool = True) -> Export:
    for detail, values in zip(interpreter.get_input_details(), inputs):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return Export(content, interpreter, checks=checks)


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
    parser.add_argument("--ship", action="store_true", help="leave out the inputs and the expected results")
    args = parser.parse_args()
    try:
        content = read_model(args.model)
        interpreter = open_reference(content)
        details, random = interpreter.get_input_details(), np.random.default_rng(1)
        if not details or len(args.input) > len(details):
            raise ValueError(f"it has {len(details)} inputs, and --input names {len(args.input)}")
        paths = args.input + [None] * (len(details) - len(args.input))
        inputs = [make_input(*pair, random) for pair in zip(details, paths)]
        network = export(content, interpreter, inputs, checks=not args.ship)
        args.destination.write_bytes(network.encode())
    except (OSError, RuntimeError, TypeError, ValueError, struct.error) as error:
        print(f"cannot export {args.model}: {error}", file=sys.stderr)
        return 2
    print(f"{args.destination}: {len(network.operators)} layers")
    return 0


if __name__ == "__main__":
    sys.exit(main())
