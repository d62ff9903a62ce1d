"""lathe-net as a user sees it."""

import json
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from network_file import NetworkFile, brightest_channel, float_batch
from program import BACKEND, ProgramTest


class NetTest(ProgramTest):
    def report(self, *arguments: object, backend: str = BACKEND) -> Any:
        return json.loads(self.launch("--backend", backend, "--min-time", 0, "--format", "json", *arguments).stdout)

    def save(self, file: NetworkFile) -> Path:
        return self.write("net.safetensors", file.encode())


class SmallNetworks(NetTest):
    def test_on_each_back_end_and_layout(self) -> None:
        for file in (brightest_channel(), float_batch()):
            for backend in (BACKEND, "reference"):
                for layout in ("nhwc", "NCHW"):
                    report = self.report(self.save(file), "--layout", layout, backend=backend)
                    self.assertEqual(report["layout"], layout.upper())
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

    def test_help(self) -> None:
        text = self.launch("--help").stdout
        for flag in ("backend", "layout", "threads", "photo", "labels"):
            self.assertIn(f"--{flag} ", text)


class AlteredFiles(NetTest):
    def assert_mismatch(self, file: NetworkFile, message: str) -> None:
        done = self.launch(self.save(file), "--min-time", 0, status=1)
        self.assertIn(message, done.stderr)
        self.assertIn("MISMATCH", done.stdout)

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

    def test_inconsistent_networks(self) -> None:
        changes: dict[str, Callable[[NetworkFile], object]] = {
            "layer 1 (LSTM): this type of operator is not supported": lambda f: f.operators[1].update(type="LSTM"),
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
            "layer 0 (CONV_2D): Conv2d: output must have": lambda f: f.tensors["t3"].update(shape=[1, 2, 2, 4]),
            "t3: the shape must have from 1 to": lambda f: f.tensors["t3"].update(shape=[2**31 - 1] * 4),
            "at most 4 are supported": lambda f: f.tensors["t3"].update(shape=[1] * 5),
            "t1: it is stored as": lambda f: f.tensors["t1"].update(shape=[30, 1, 1, 3]),
            "the dtype must be": lambda f: f.tensors["t1"].update(dtype="BF16"),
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
        self.assert_refused("not a PNG", network, "--photo", network)
        self.assert_refused("vector of class scores", self.save(float_batch()), "--photo", network)


class RealNetworks(NetTest):
    def setUp(self) -> None:
        if not os.environ.get("LATHE_TEST_DATA"):
            self.skipTest("set LATHE_TEST_DATA to a folder that holds networks/ and photos/")
        self.data = Path(os.environ["LATHE_TEST_DATA"])

    def check(self, name: str, layers: int, best_class: int = -1) -> None:
        for layout in ("nhwc", "nchw"):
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

    def test_photo(self) -> None:
        labels = self.data / "networks/imagenet_labels.txt"
        network = self.data / "networks/mobilenet_v2_u8.safetensors"
        for photo, label in {"chelsea.png": "tiger cat", "coffee.png": "espresso"}.items():
            report = self.report(network, "--photo", self.data / "photos" / photo, "--labels", labels)
            self.assertEqual(report["classes"][0]["label"], label)
        # Activations share memory: side by side they would take 7 MB.
        self.assertLess(report["activation_bytes"], 2e6)
