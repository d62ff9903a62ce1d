"""Holds the exporter and lathe-net against LiteRT's reference kernels. `./dev test-litert` runs it."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import builtin_cases
import export_tflite
import numpy as np
import safetensors.numpy
from known_operators import KNOWN
from PIL import ExifTags, Image
from tflite_graph import Graph

PROGRAM = os.environ.get("LATHE_PROGRAM", "lathe-net")


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def export(graph: Graph) -> export_tflite.Export:
    content = graph.encode()
    return export_tflite.export(content, export_tflite.open_reference(content), graph.inputs)


class LiteRtTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.network = self.folder / "network.safetensors"

    def check(self, *options: object) -> Any:
        done = run(PROGRAM, self.network, "--min-time", 0, "--format", "json", *options)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        report = json.loads(done.stdout)
        faults = [
            f"{i} {layer['type']}: {layer['fault']}" for i, layer in enumerate(report["layers"]) if "fault" in layer
        ]
        self.assertEqual(done.returncode, 0, "\n".join(["", *faults]))
        return report


class Builtins(LiteRtTest):
    def check_all(self, backend: str) -> None:
        covered = set()
        for dtype in builtin_cases.ALL:
            graph = Graph(dtype)
            for add_group in builtin_cases.GROUPS:
                add_group(graph)
            network = export(graph)
            self.network.write_bytes(network.encode())
            for options in [("--type", "f32"), ("--type", "f16")] if dtype == "float32" else [()]:
                for layout in ("nhwc", "nchw"):
                    with self.subTest(dtype=dtype, options=options, layout=layout):
                        report = self.check("--backend", backend, "--layout", layout, *options)
                        self.assertEqual(len(report["layers"]), len(network.operators))
                        self.assertEqual("host_steps" in report, backend == "opencl" and dtype != "int8")
            kinds = {layer["type"] for layer in network.operators}
            print(f"{backend}, {dtype}: {len(network.operators)} layers of {len(kinds)} builtins", file=sys.stderr)
            covered |= kinds
        self.assertEqual(covered, KNOWN)

    def test_reference(self) -> None:
        self.check_all("reference")

    def test_cpu(self) -> None:
        self.check_all("cpu")

    def test_opencl(self) -> None:
        self.check_all("opencl")


class Exporter(LiteRtTest):
    def export(self, model: bytes, *options: object) -> subprocess.CompletedProcess[str]:
        (self.folder / "model.tflite").write_bytes(model)
        return run(sys.executable, "-B", export_tflite.__file__, self.folder / "model.tflite", self.network, *options)

    def test_layers_that_are_not_outputs(self) -> None:
        """Only those whose rounding differs are stored, and some do differ."""
        for dtype in ("uint8", "int8"):
            graph = Graph(dtype)
            builtin_cases.chain(graph)
            del graph.graph.outputs[:-1]
            self.assertEqual(self.export(graph.encode()).returncode, 0)
            steps = {layer["type"]: layer["steps"] for layer in self.check()["layers"] if "steps" in layer}
            self.assertEqual(list(steps), ["RESIZE_BILINEAR", "LEAKY_RELU", "MEAN", "SOFTMAX", "MUL"])
            self.assertGreater(max(steps.values()), 0)

    def test_a_wrong_float_layer_is_the_only_mismatch(self) -> None:
        graph = Graph("float32")
        builtin_cases.chain(graph)
        del graph.graph.outputs[:-1]

        def nudge_a_weight(network: export_tflite.Export) -> None:
            network.stored[network.operators[1]["inputs"][1]].flat[7] += 0.005

        changes: list[tuple[int, Callable[[export_tflite.Export], object]]] = [
            (0, lambda network: network.operators[0]["options"].update(half_pixel_centers=False)),
            (1, nudge_a_weight),
            (2, lambda network: network.operators[2]["options"].update(alpha=0.201)),
            (3, lambda network: network.operators[3].update(type="REDUCE_MAX")),
            (4, lambda network: network.operators[4]["options"].update(beta=1.01)),
        ]
        for wrong, change in changes:
            network = export(graph)
            change(network)
            self.network.write_bytes(network.encode())
            layers = json.loads(run(PROGRAM, self.network, "--min-time", 0, "--format", "json").stdout)["layers"]
            self.assertEqual([i for i, layer in enumerate(layers) if not layer["correct"]], [wrong])

    def test_a_wrong_scale_shows_through_the_noise_of_a_dynamic_range_layer(self) -> None:
        graph = Graph("float32")
        builtin_cases.dynamic_range(graph)
        network = export(graph)
        for layer in network.operators:
            network.stored[f"{layer['inputs'][1]}.scale"] *= 1.1
        self.network.write_bytes(network.encode())
        layers = json.loads(run(PROGRAM, self.network, "--min-time", 0, "--format", "json").stdout)["layers"]
        self.assertEqual([layer["correct"] for layer in layers], [False] * len(network.operators))

    def test_the_largest_float_outputs_are_left_out_of_a_full_file(self) -> None:
        graph = Graph("float32")
        builtin_cases.chain(graph)
        del graph.graph.outputs[:-1]
        with mock.patch.object(export_tflite, "FLOAT_BYTES", 100):
            network = export(graph)
        stored = [layer["type"] for layer in network.operators if layer["outputs"][0] in network.stored]
        self.assertEqual(stored, ["MEAN", "SOFTMAX", "MUL"])
        self.network.write_bytes(network.encode())
        self.check()

    def test_a_photo_and_an_array_as_inputs(self) -> None:
        graph = Graph("int8")
        x = graph.input(1, 2, 2, 3)
        graph.layer("MAXIMUM", [x, graph.input(3)], x)
        Image.new("RGB", (9, 5), (10, 130, 250)).save(self.folder / "photo.png")
        np.save(self.folder / "floor.npy", np.array([-100, -100, 0], np.int8))
        self.export(graph.encode(), "--input", self.folder / "photo.png", "--input", self.folder / "floor.npy")
        self.assertEqual(safetensors.numpy.load_file(self.network)["t2"].tolist(), [[[[-100, 2, 122]] * 2] * 2])
        self.check("--output", self.folder / "out.png")
        self.assertEqual(np.asarray(Image.open(self.folder / "out.png")).tolist(), [[[28, 130, 250]] * 2] * 2)

    def test_a_photo_is_turned_upright(self) -> None:
        graph = Graph("uint8")
        x = graph.input(1, 2, 1, 1)
        graph.layer("MAXIMUM", [x, x], x)
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 8
        Image.frombytes("L", (2, 1), bytes([10, 200])).save(self.folder / "photo.jpg", quality=100, exif=exif)
        self.export(graph.encode(), "--input", self.folder / "photo.jpg")
        np.testing.assert_allclose(safetensors.numpy.load_file(self.network)["t0"].ravel(), [200, 10], atol=1)

    def test_layers_with_several_outputs(self) -> None:
        for dtype in ("float32", "int8"):
            graph = Graph(dtype)
            x = graph.input(2, 3, 4, 6)
            for kind, inputs, count, fields in (
                ("SPLIT", [graph.integers(3), x], 3, {"numSplits": 3}),
                ("SPLIT_V", [x, graph.integers([1, -1]), graph.integers(-2)], 2, {"numSplits": 2}),
                ("UNPACK", [x], 3, {"num": 3, "axis": 1}),
            ):
                first = graph.layer(kind, inputs, x, kind.title().replace("_", ""), dtype, **fields)
                graph.more_outputs(*[dtype] * (count - 1))
                graph.layer("MAXIMUM", [first, first], x)
            self.assertEqual(self.export(graph.encode()).returncode, 0)
            self.check("--layout", "nchw", "--output", self.folder / "out.npy")
            stored = safetensors.numpy.load_file(self.network)
            for i, index in enumerate(graph.graph.outputs):
                saved = np.load(self.folder / (f"out-{i}.npy" if i else "out.npy"))
                np.testing.assert_array_equal(saved, stored[f"t{index}"], strict=True)

    def test_mediapipes_transposed_convolution(self) -> None:
        graph = Graph("float32")
        x = graph.input(1, 3, 4, 5)
        weights, bias = graph.weights(x, 2, 2, 3, 5)
        y = graph.layer("CUSTOM", [x, weights, bias], x)
        graph.graph.tensors[y.index].shape = [1, 6, 12, 2]
        graph.model.operatorCodes[0].customCode = "Convolution2DTransposeBias"
        graph.graph.operators[0].customOptions = np.array([1, 3, 2], "<i4").view(np.uint8)
        self.assertEqual(self.export(graph.encode()).returncode, 0)
        self.check()
        stored = safetensors.numpy.load_file(self.network)
        blocks = np.einsum("hwi,oyxi->hywxo", stored["t0"][0], stored[f"t{weights.index}"]) + stored[f"t{bias.index}"]
        np.testing.assert_allclose(stored[f"t{y.index}"][0], blocks.reshape(6, 12, 2), atol=1e-5)

    def test_a_file_for_shipping_has_the_constants_alone(self) -> None:
        graph = Graph("float32")
        x = graph.input(1, 4)
        halves, thirds = (graph.constant(np.arange(4, dtype=np.float32) / k) for k in (2, 3))
        graph.layer("MUL", [graph.layer("ADD", [x, halves], x), thirds], x)
        self.assertEqual(self.export(graph.encode(), "--ship").returncode, 0)
        stored = safetensors.numpy.load_file(self.network)
        self.assertEqual(
            {name: values.dtype.name for name, values in stored.items()}, {"t1": "float16", "t2": "float32"}
        )
        self.assertEqual([layer["checked"] for layer in self.check()["layers"]], [False, False])

    def test_refusals(self) -> None:
        cast, root = Graph("float32"), Graph("float32")
        cast.layer("CAST", [cast.input(2)], (0, 1), dtype="int16")
        root.layer("SQRT", [root.layer("NEG", [root.input(2)], (0, 1))], (0, 1))
        custom = Graph("float32")
        for name in "Warp", "Blend":
            custom.layer("CUSTOM", [custom.input(2)], (0, 1))
            custom.model.operatorCodes[-1].customCode = name
        custom.layer("SVDF", [custom.input(2)], (0, 1))
        for cause, model in {
            "it has operators that Lathe lacks: Blend, SVDF, Warp": custom.encode(),
            "this is not a .tflite model": b"text",
            "cannot export": root.encode()[:60],
            "layer 0 (CAST): the tensor t1 is int16": cast.encode(),
            "layer 1 (SQRT): its output has infinities or NaNs": root.encode(),
        }.items():
            done = self.export(model)
            self.assertEqual((done.returncode, self.network.exists()), (2, False), done.stderr)
            self.assertIn(cause, done.stderr)

    def test_mobilenet_v2(self) -> None:
        if not os.environ.get("LATHE_TEST_DATA"):
            self.skipTest("set LATHE_TEST_DATA to a folder that holds networks/ and photos/")
        data = Path(os.environ["LATHE_TEST_DATA"])
        model = (data / "networks/mobilenet_v2_1.0_224_quant.tflite").read_bytes()
        self.assertEqual(self.export(model, "--input", data / "photos/coffee.png").returncode, 0)
        report = self.check("--labels", data / "networks/imagenet_labels.txt")
        self.assertEqual((len(report["layers"]), report["classes"][0]["label"]), (66, "espresso"))
        self.assertEqual(self.export(model, "--ship").returncode, 0)
        self.assertLess(self.network.stat().st_size, 1.02 * len(model))


if __name__ == "__main__":
    unittest.main()
