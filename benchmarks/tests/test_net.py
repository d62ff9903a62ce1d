"""lathe-net as a user sees it."""

import ast
import json
import os
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from network_file import (
    NetworkFile,
    amplified,
    brightest_channel,
    doubled,
    float_batch,
    greatest,
    identity,
    negative,
    pack,
)
from photo_file import png, pnm, with_orientation
from program import BACKEND, LAYOUTS, ProgramTest


def read_array(path: Path) -> tuple[str, tuple[int, ...], bytes]:
    content = path.read_bytes()
    assert content.startswith(b"\x93NUMPY\x01\x00")
    end = 10 + struct.unpack_from("<H", content, 8)[0]
    header = ast.literal_eval(content[10:end].decode())
    return header["descr"], header["shape"], content[end:]


class NetTest(ProgramTest):
    def report(self, *arguments: object, backend: str = BACKEND) -> Any:
        return json.loads(self.launch("--backend", backend, "--min-time", 0, "--format", "json", *arguments).stdout)

    def save(self, file: NetworkFile) -> Path:
        return self.write("net.safetensors", file.encode())

    def assert_mismatch(self, file: NetworkFile, message: str) -> None:
        done = self.launch(self.save(file), "--min-time", 0, status=1)
        self.assertIn(message, done.stderr)
        self.assertIn("MISMATCH", done.stdout)


class SmallNetworks(NetTest):
    def test_on_each_back_end_and_layout(self) -> None:
        for file in (brightest_channel(), float_batch(), negative()):
            for backend in (BACKEND, "reference"):
                for layout in map(str.upper, LAYOUTS):
                    report = self.report(self.save(file), "--layout", layout, backend=backend)
                    self.assertEqual(report["layout"], layout)
                    self.assertEqual([layer["correct"] for layer in report["layers"]], [True] * len(file.operators))

    def test_a_photo_is_cropped_to_its_centre_and_classified(self) -> None:
        blue, red = bytes([0, 0, 250]), bytes([200, 0, 0])
        photo = self.write("flag.ppm", b"P6 12 4 255\n" + (blue * 4 + red * 4 + blue * 4) * 4)
        labels = self.write("labels.txt", b"blue\r\ngreen\r\nred\r\n")
        arguments = (self.save(brightest_channel()), "--labels", labels, "--min-time", 0)
        self.assertIn("stored input:\n   82.0000  class 1: green\n", self.launch(*arguments).stdout)
        table = self.launch(*arguments, "--photo", photo).stdout
        self.assertIn("flag.ppm:\n  203.0000  class 2: red\n    2.0000  class 1: green\n", table)
        self.assertIn("Whole network: ", table)
        self.assertIn("3 of 3 layers match", table)

    def test_labels_as_any_editor_saves_them(self) -> None:
        network = self.save(brightest_channel())
        for start, end, last in (
            ("", "\n", ""),
            ("\ufeff", "\r\n", "\r\n\r\n"),
            ("", "\r", "\r"),
            ("", "\r\r\n", "\n"),
        ):
            labels = self.write("labels.txt", (start + end.join(["blau", "grün", "rot"]) + last).encode())
            classes = self.report(network, "--labels", labels)["classes"]
            self.assertEqual([entry["label"] for entry in classes], ["grün", "blau", "rot"])
        for encoding, line in {"utf-16": 1, "utf-16-le": 1, "utf-16-be": 1, "cp1252": 2}.items():
            labels = self.write("labels.txt", "blau\ngrün\nrot\n".encode(encoding))
            self.assert_refused(f"line {line} is in UTF-16 or another encoding", network, "--labels", labels)

    def test_unused_tensors_may_have_any_type(self) -> None:
        file = negative()
        file.store("steps", "I32", [2], [7, 0])
        file.header["steps"].update(dtype="I64", shape=[])
        self.assertEqual(len(self.report(self.save(file))["layers"]), 3)

    def test_f16_halves_the_memory(self) -> None:
        file, shape, zeros = NetworkFile(), [1, 8, 8, 8], [0] * 512
        x = file.tensor("F32", shape, zeros)
        for _ in range(4):
            x = file.layer("MAX_POOL_2D", [x], shape, zeros)
        network = self.save(file)
        single, half = self.report(network), self.report(network, "--type", "f16")
        self.assertEqual((single["type"], half["type"]), ("F32", "F16"))
        self.assertEqual(2 * half["activation_bytes"], single["activation_bytes"])

    def test_bf16_is_for_f32_layers(self) -> None:
        file = NetworkFile()
        x, weights = file.tensor("F32", [1, 1], [1.001953125]), file.tensor("F32", [1, 1], [3])
        file.layer("FULLY_CONNECTED", [x, weights], [1, 1], [3.005859375])
        network = self.save(file)
        report = self.report(network, "--precision", "bf16")
        self.assertEqual("bf16" in report["layers"][0]["kernel"], "bf16" in report["device"])
        self.assertNotIn("bf16", self.report(network)["layers"][0]["kernel"])
        self.assert_refused("is for F32 layers", network, "--precision", "bf16", "--type", "f16")

    def test_the_output_is_saved_as_a_picture(self) -> None:
        network, picture = self.save(negative()), self.write("out.BMP", b"")
        for layout in LAYOUTS:
            self.report(network, "--output", picture, "--layout", layout)
            self.assertEqual(picture.read_bytes()[54:], bytes([149, 225, 255] * 2 + [0, 0, 75] * 2))  # Blue is first.
        self.report(network, "--output", picture, "--photo", self.write("in.ppm", b"P6 1 1 255\n\x64\x78\x8c"))
        self.assertEqual(picture.read_bytes()[54:], bytes([90, 120, 150] * 4))
        for name, start in {"out.png": b"\x89PNG", "out.jpg": b"\xff\xd8"}.items():
            self.report(network, "--output", picture.with_name(name))
            self.assertTrue(picture.with_name(name).read_bytes().startswith(start))

    def test_the_fused_network_is_timed(self) -> None:
        file = NetworkFile()
        x = file.tensor("U8", [1, 1, 1, 1], [3])
        y = file.layer("CONV_2D", [x, file.tensor("U8", [1, 1, 1, 1], [2])], [1, 1, 1, 1], [6])
        file.layer("RESHAPE", [file.layer("ADD", [x, y], [1, 1, 1, 1], [9])], [1], [9])
        self.assertEqual([step["operation"] for step in self.report(self.save(file))["fused"]], ["Conv2d+add"])
        self.assertRegex(self.launch(self.save(file), "--steps", "--min-time", 0).stdout, r"Conv2d\+add .* layer 1 ")

    def test_a_file_for_shipping_runs_unchecked_and_its_outputs_are_saved(self) -> None:
        network = self.write("net.safetensors", brightest_channel().encode_for_shipping(["t5", "t3"]))
        array = network.with_name("out.npy")
        table = self.launch(network, "--min-time", 0, "--output", array).stdout
        self.assertIn("3 layers were not checked", table)
        self.assertNotIn("layers match", table)
        self.assertEqual(read_array(array), ("<u1", (1, 3), bytes([13, 82, 13])))
        self.assertEqual(read_array(array.with_name("out-1.npy"))[1], (1, 2, 2, 3))

    def test_a_photo_is_scaled(self) -> None:
        photo, array = self.write("in.ppm", b"P6 1 1 255\n\x64\x78\x8c"), self.write("out.npy", b"")
        scaling = ("--photo", photo, "--mean", "90,100,-20", "--deviation", 10, "--output", array)
        self.report(*scaling, self.save(negative()))
        self.assertEqual(read_array(array), ("<f4", (1, 1, 4, 3), struct.pack("<3f", 298.5, 297, 276) * 4))
        self.report(*scaling, self.save(identity(1, 1, 3)))
        self.assertEqual(read_array(array)[2], bytes([1, 2, 16]))
        network = self.save(negative())
        self.assert_refused("--mean requires --photo", network, "--mean", 1)
        self.assert_refused(
            "each of the input's 3 channels", network, "--photo", photo, "--output", array, "--mean", "1,2"
        )
        self.assert_refused("must not be 0", network, "--photo", photo, "--output", array, "--deviation", 0)

    def test_help(self) -> None:
        text = self.launch("--help").stdout
        for flag in ("backend", "layout", "threads", "photo", "labels", "type", "output"):
            self.assertIn(f"--{flag} ", text)


class Photos(NetTest):
    COLOURS = [200, 0, 0, 0, 150, 0, 10, 20, 250, 255, 255, 255]  # 2x2 pixels
    GREYS = [0, 85, 170, 255]

    def pixels(self, photo: bytes, height: int = 2, width: int = 2, channels: int = 3) -> list[int]:
        """What the network gets, in RGB."""
        picture = self.write("out.bmp", b"")
        network = self.save(identity(height, width, channels))
        self.report(network, "--photo", self.write("a 'photo'[1].png", photo), "--output", picture)
        data, row = picture.read_bytes()[54:], (3 * width + 3) // 4 * 4  # From the bottom up, and blue is first.
        return [data[y * row + 3 * x + c] for y in reversed(range(height)) for x in range(width) for c in (2, 1, 0)]

    def encoded(self, photo: bytes, *options: str) -> bytes:
        return subprocess.check_output(["convert", "-", "-quality", "100", *options], input=photo)

    def assert_close(self, actual: list[int], expected: list[int], steps: int) -> None:
        self.assertEqual(len(actual), len(expected))
        self.assertLessEqual(max(abs(a - b) for a, b in zip(actual, expected)), steps, actual)

    def test_each_orientation(self) -> None:
        """The stored picture has the rows abc and def."""
        greys = dict(zip("abcdef", range(0, 256, 50)))
        jpeg = self.encoded(pnm("P5", 3, 2, 255, list(greys.values())), "jpeg:-")
        upright = ["abcdef", "cbafed", "fedcba", "defabc", "adbecf", "daebfc", "fcebda", "cfbead"]
        for orientation, order in enumerate(upright, 1):
            with self.subTest(orientation=orientation):
                photo = with_orientation(jpeg, orientation, "<>"[orientation % 2])
                pixels = self.pixels(photo, *((2, 3) if orientation < 5 else (3, 2)))
                self.assert_close(pixels[::3], [greys[cell] for cell in order], 2)

    def test_any_depth(self) -> None:
        for most in (255, 1000, 1023, 4095, 65535):
            colours, greys = ([round(value * most / 255) for value in part] for part in (self.COLOURS, self.GREYS))
            with self.subTest(most=most):
                self.assertEqual(self.pixels(pnm("P6", 2, 2, most, colours)), self.COLOURS)
                self.assertEqual(self.pixels(pnm("P5", 2, 2, most, greys))[::3], self.GREYS)
        self.assertEqual(self.pixels(pnm("P5", 2, 2, 3, [0, 1, 2, 3]), channels=1)[::3], self.GREYS)
        self.assertEqual(self.pixels(png(2, 2, 16, 2, colours)), self.COLOURS)
        self.assertEqual(self.pixels(png(2, 2, 16, 0, greys))[1::3], self.GREYS)

    def test_any_kind_of_colour(self) -> None:
        rgb = pnm("P6", 2, 2, 255, self.COLOURS)
        rgba = [value for i in range(4) for value in (*self.COLOURS[3 * i : 3 * i + 3], self.GREYS[i])]
        self.assertEqual(self.pixels(png(2, 2, 8, 6, rgba)), self.COLOURS)
        self.assertEqual(self.pixels(png(2, 2, 8, 3, range(4), PLTE=bytes(self.COLOURS))), self.COLOURS)
        self.assert_close(self.pixels(self.encoded(rgb, "-colorspace", "CMYK", "jpeg:-")), self.COLOURS, 3)
        self.assert_close(self.pixels(rgb, channels=1)[::3], [60, 88, 43, 255], 1)

    def test_harmless_flaws(self) -> None:
        self.assertEqual(self.pixels(png(2, 2, 8, 2, self.COLOURS, iCCP=b"a\0\0")), self.COLOURS)
        jpeg = self.encoded(pnm("P5", 2, 2, 255, self.GREYS), "jpeg:-")
        self.assert_close(self.pixels(jpeg[:-2] + bytes(20) + jpeg[-2:] + b"a video")[::3], self.GREYS, 2)
        bmp = self.encoded(pnm("P6", 2, 2, 255, self.COLOURS), "bmp:-")
        self.assertEqual(self.pixels(bmp[:2] + bytes(4) + bmp[6:]), self.COLOURS)  # Without the file's size.

    def test_refusals(self) -> None:
        network = self.save(brightest_channel())
        noise = pnm("P6", 32, 32, 255, [i * i % 251 for i in range(3 * 32 * 32)])
        for kind in ("ppm", "bmp", "png", "jpeg", "pjpeg"):
            photo = self.write("photo", self.encoded(noise, f"{kind}:-")[:-100])
            self.assert_refused("photo: the image is truncated", network, "--photo", photo)
        self.assert_refused("not a PNG", network, "--photo", network)
        self.assert_refused("not a PNG", network, "--photo", self.write("empty.jpg", b""))
        self.assert_refused("absent: No such file", network, "--photo", "absent")

    def test_only_photos_need_imagemagick(self) -> None:
        network, photo = self.save(identity(2, 2, 1)), self.write("photo", pnm("P5", 2, 2, 255, self.GREYS))
        with mock.patch.dict(os.environ, PATH=str(photo.parent)):
            self.report(network, "--output", photo.with_name("out.png"))
            arguments = (network, "--photo", photo, "--output", photo.with_name("out.png"))
            self.assert_refused("install the package imagemagick", *arguments)


class Rounding(NetTest):
    def test_two_steps_are_allowed_and_later_layers_get_the_stored_values(self) -> None:
        network = self.save(doubled("MEAN", [22, 40]))
        table = self.launch(network, "--min-time", 0).stdout
        self.assertRegex(table, r"MEAN .* 2 steps .*\n.*ADD .* ok ")
        self.assertIn("2 steps are allowed in MEAN", table)
        report = self.report(network)
        self.assertEqual([layer.get("steps") for layer in report["layers"]], [2, None])
        self.assertEqual([entry["score"] for entry in report["classes"]], [82, 40])  # Lathe's own result.

    def test_a_tiny_logistic_has_its_absolute_error_and_no_more(self) -> None:
        def logistic(expected: float) -> NetworkFile:
            file = NetworkFile()
            file.layer("LOGISTIC", [file.tensor("F32", [1, 1], [-9.0625])], [1, 1], [expected])
            return file

        self.assertAlmostEqual(self.report(self.save(logistic(1.159329e-4)))["classes"][0]["score"], 1.15919e-4, 8)
        self.assert_mismatch(logistic(1.163e-4), "layer 0 (LOGISTIC) does not match")

    def test_three_steps_are_not(self) -> None:
        self.assert_mismatch(doubled("MEAN", [20, 38]), "layer 0 (MEAN) does not match: 1 of 2 elements differ")

    def test_other_operators_get_none(self) -> None:
        self.assert_mismatch(doubled("REDUCE_MAX", [21, 41]), "layer 0 (REDUCE_MAX) does not match")

    def test_a_fully_connected_layer_gets_them_only_if_the_file_says_so(self) -> None:
        file = NetworkFile()
        inputs = [file.tensor("U8", [1, 2], [3, 4]), file.tensor("U8", [1, 2], [1, 10])]
        file.store(file.layer("FULLY_CONNECTED", inputs, [1, 1], [44]), "U8", [1, 1], [44])
        self.assert_mismatch(file, "element 0 is 43, expected 44")
        file.operators[0]["options"]["rounds_once"] = True
        self.assertEqual(self.report(self.save(file))["layers"][0]["steps"], 1)

    def test_a_product_that_wraps_in_litert_saturates_and_is_not_held_against_it(self) -> None:
        def squared(scale: float) -> NetworkFile:
            file = NetworkFile()
            x = file.tensor("U8", [1, 2], [0, 4])
            y = file.layer("MUL", [x, x], [1, 2], [0, 0])
            start, end = file.header[f"{y}.scale"]["data_offsets"]
            file.data = file.data[:start] + pack("F32", [scale]) + file.data[end:]
            return file

        self.assert_mismatch(squared(2**-14), "layer 0 (MUL) does not match")
        table = self.launch(self.save(squared(1e-35)), "--min-time", 0).stdout
        self.assertIn("1 layers were not checked", table)
        self.assertEqual(self.report(self.save(squared(1e-35)))["classes"][0]["index"], 1)

    def test_the_stored_values_must_match_the_checksum(self) -> None:
        file = doubled("MEAN", [22, 40])
        file.operators[0]["crc32"] ^= 1
        self.assert_mismatch(file, "layer 0 (MEAN) does not match: the checksum is")

    def test_a_float_layer_answers_for_its_own_error_alone(self) -> None:
        def verdicts(file: NetworkFile, status: int) -> list[bool]:
            done = self.launch(self.save(file), "--min-time", 0, "--format", "json", status=status)
            return [layer["correct"] for layer in json.loads(done.stdout)["layers"]]

        file = amplified([1 + 2**-15, 2])
        self.assertEqual(verdicts(file, 0), [True, True])
        file.operators[1]["inputs"].reverse()
        self.assertEqual(verdicts(file, 1), [True, False])
        self.assertEqual(verdicts(amplified([1 + 2**-11, 2]), 1), [False, True])

    def test_either_of_two_nearly_equal_floats_may_be_the_greatest(self) -> None:
        self.assertRegex(self.launch(self.save(greatest([1, 5, 4.9999], 2)), "--min-time", 0).stdout, "ARG_MAX .* ties")
        self.assert_mismatch(greatest([1, 5, 4.99], 2), "element 0 is 1, expected 2")
        self.assert_mismatch(greatest([1, 5, 5], -1), "element 0 is 1, expected -1")


class AlteredFiles(NetTest):
    def test_checksum(self) -> None:
        file = brightest_channel()
        file.operators[1]["crc32"] ^= 1
        self.assert_mismatch(file, "layer 1 (MAX_POOL_2D) does not match: the checksum is")

    def test_input(self) -> None:
        file = brightest_channel()
        file.data = b"\2" + file.data[1:]
        self.assert_mismatch(file, "layer 0 (CONV_2D) does not match")

    def test_each_statistic(self) -> None:
        for name in ("min", "max", "mean", "rms"):
            file = float_batch()
            file.operators[1]["stats"][name] += 0.001
            self.assert_mismatch(file, f"layer 1 (ADD) does not match: the {name} is")

    def test_stored_values_in_another_order(self) -> None:
        file = float_batch()
        file.data = file.data[:-16] + struct.pack("<4f", 6031.5, -1.5, 3210, 0)
        self.assert_mismatch(file, "layer 3 (FULLY_CONNECTED) does not match: 4 of 4 elements differ")

    def test_nan(self) -> None:
        file = float_batch()
        file.data = struct.pack("<f", float("nan")) + file.data[4:]
        self.assert_mismatch(file, "layer 0 (INSTANCE_NORM) does not match")


class UnusableFiles(NetTest):
    def test_damaged_containers(self) -> None:
        whole = brightest_channel().encode()
        files = {
            "not a safetensors file": b"",
            "this is not a safetensors": b"\x1c\0\0\0TFL3\x14\0\x20\0",
            "truncated: its header needs": whole[:100],
            "header needs 18446744073709551615 bytes": b"\xff" * 8 + whole[8:],
            "truncated: the tensor ends": whole[:-1],
            "the tensors take": whole + b"\0",
            "the header is not valid JSON": whole[:9] + b"!" + whole[10:],
            "'__metadata__' is missing": struct.pack("<Q", 2) + b"{}",
            "'dtype' is missing": struct.pack("<Q", 20006) + b'{"a":' + b"[" * 10000 + b"]" * 10000 + b"}",
        }
        for cause, content in files.items():
            self.assert_refused(cause, self.write("net.safetensors", content))
        self.assert_refused("absent: No such file", "absent")
        self.assert_refused("Is a directory", ".")

    def test_large_files_are_judged_by_their_header(self) -> None:
        size = 1 << 31  # More than the program would read, so it cannot have found these causes by reading it all.
        far = json.dumps({"a": {"dtype": "U8", "shape": [1], "data_offsets": [size, size + 1]}}).encode()
        starts = {
            "not a safetensors file": b"",
            "more than 4 MiB": struct.pack("<Q", size // 2) + b"{",
            "the tensors take": brightest_channel().encode(),
            "truncated: the tensor ends": struct.pack("<Q", len(far)) + far,
        }
        for cause, start in starts.items():
            path = self.write("net.safetensors", start)
            os.truncate(path, size)  # Sparse, so it costs nothing.
            self.assert_refused(cause, path)

    def test_inconsistent_networks(self) -> None:
        changes: dict[str, Callable[[NetworkFile], object]] = {
            "it has operators that Lathe lacks, first in layer 0 (SVDF), layer 1 (LSTM)": lambda f: [
                layer.update(type=kind) for layer, kind in zip(f.operators, ("SVDF", "LSTM", "SVDF"))
            ],
            "there is no tensor 't99'": lambda f: f.operators[0].update(inputs=["t99"]),
            "t4 is read before it is written": lambda f: f.operators[0].update(inputs=["t4"]),
            "t3 is written twice": lambda f: f.operators[1].update(output="t3"),
            "no layer writes the output": lambda f: f.operators.pop(),
            "it has no input": lambda f: f.operators[0].update(inputs=[]),
            "input 1 is missing": lambda f: f.operators[0].update(inputs=["t0"]),
            "t0 must be a constant": lambda f: f.operators[0].update(inputs=["t0", "t0"]),
            "t1 must be S32": lambda f: f.operators[0].update(inputs=["t0", "t1", "t1"]),
            "'crc32' is missing": lambda f: f.operators[0].pop("crc32"),
            "'stride' takes whole numbers": lambda f: f.operators[0]["options"].update(stride=[-1, 1]),
            "stride must be from 1": lambda f: f.operators[0]["options"].update(stride=[0, 1]),
            "activation 'TANH' is not supported": lambda f: f.operators[0]["options"].update(activation="TANH"),
            "layer 0 (CONV_2D): it gives QASYMM8 1x2x2x3": lambda f: f.tensors["t3"].update(shape=[1, 2, 2, 4]),
            "t3: the shape must have from 1 to": lambda f: f.tensors["t3"].update(shape=[2**31 - 1] * 4),
            "at most 8 are supported": lambda f: f.tensors["t3"].update(shape=[1] * 9),
            "t1: it is stored as": lambda f: f.tensors["t1"].update(shape=[30, 1, 1, 3]),
            "the dtype must be": lambda f: f.tensors["t1"].update(dtype="BF16"),
            "t1: it ends at byte 0, before its start": lambda f: f.header["t1"].update(data_offsets=[9, 0]),
            "t1: its shape needs 90 bytes": lambda f: f.header["t1"].update(shape=[30, 1, 1, 3]),
        }
        for cause, change in changes.items():
            file = brightest_channel()
            change(file)
            self.assert_refused(cause, self.save(file))

    def test_other_arguments(self) -> None:
        network = self.save(brightest_channel())
        self.assert_refused("FILE is required")
        self.assert_refused("--layout", network, "--layout", "chwn")
        self.assert_refused("it has 2 labels, the network 3", network, "--labels", self.write("labels", b"a\nb\n"))
        self.assert_refused("vector of class scores", self.save(float_batch()), "--photo", network)
        self.assert_refused("--type needs a float network", network, "--type", "f16")
        self.assert_refused("one image of 1 or 3 channels", self.save(float_batch()), "--output", "out.png")
        self.assert_refused("must end in .png", self.save(negative()), "--output", "out.gif")
        self.assert_refused("Not a directory", self.save(negative()), "--output", network / "out.png", "--min-time", 0)

    def test_axes_and_widths(self) -> None:
        for cause, kind, numbers in (
            ("has 2 axes, and so no axis -3", "MEAN", [-3]),
            ("must have 1 elements, got 2", "ARG_MAX", [0, 1]),
            ("must have 4 elements, got 2", "PAD", [1, 1]),
            ("cannot crop 3 cells along w", "PAD", [-3, 3, 0, 0]),
            ("1x1x2x1 cannot be reshaped to 1x1x2x2", "RESHAPE", [2, 2]),
        ):
            file = NetworkFile()
            inputs = [file.tensor("F32", [2, 1], [1, 2]), file.tensor("I32", [len(numbers)], numbers)]
            file.layer(kind, inputs, [2, 2], [0] * 4)
            self.assert_refused(cause, self.save(file))


class RealNetworks(NetTest):
    def setUp(self) -> None:
        if not os.environ.get("LATHE_TEST_DATA"):
            self.skipTest("set LATHE_TEST_DATA to a folder that holds networks/ and photos/")
        self.data = Path(os.environ["LATHE_TEST_DATA"])

    def check(self, name: str, layers: int, best_class: int = -1) -> None:
        for layout in LAYOUTS:
            for threads in (1, 2) if BACKEND == "cpu" else (1,):
                report = self.report(
                    self.data / f"networks/{name}.safetensors", "--layout", layout, "--threads", threads
                )
                self.assertEqual([layer["correct"] for layer in report["layers"]], [True] * layers)
                self.assertEqual(report["classes"][0]["index"] if report["classes"] else -1, best_class)

    def test_mobilenet_v2_u8(self) -> None:
        self.check("mobilenet_v2_u8", 66, 283)

    def test_vww_i8(self) -> None:
        self.check("vww_i8", 31, 0)

    def test_resnet8_i8(self) -> None:
        self.check("resnet8_i8", 16, 3)

    def test_resnet8_f32(self) -> None:
        self.check("resnet8_f32", 16, 3)

    def test_corners_u8(self) -> None:
        self.check("corners_u8", 160)

    def test_corners_i8(self) -> None:
        self.check("corners_i8", 160)

    def test_starry_night(self) -> None:
        network = self.data / "networks/starry_night_instance_norm_f32.safetensors"
        for layout in LAYOUTS:
            self.assertLess(self.report(network, "--layout", layout)["output_error"], 0.01)
            self.assertGreater(self.report(network, "--layout", layout, "--type", "f16")["output_psnr"], 60)

    def test_photo(self) -> None:
        labels = self.data / "networks/imagenet_labels.txt"
        network = self.data / "networks/mobilenet_v2_u8.safetensors"
        for photo, label in {"chelsea.png": "tiger cat", "coffee.png": "espresso"}.items():
            report = self.report(network, "--photo", self.data / "photos" / photo, "--labels", labels)
            self.assertEqual(report["classes"][0]["label"], label)
        # The most that is alive at once is the input and the output of the second depthwise layer.
        self.assertLess(report["activation_bytes"], 1.1 * (112 * 112 + 56 * 56) * 96)
