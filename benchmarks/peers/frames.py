"""Times convert_frame against OpenCV's calls for the same result, on one thread."""

import math
import subprocess
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Callable

import cv2
import numpy as np
from layers import fastest
from numpy.typing import NDArray

Array = NDArray[Any]
Route = Callable[[], object]

HEIGHT, WIDTH = 1080, 1920
# As in frames/main.cpp.
FILL, MEAN, DEVIATION = 114, (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
# From Y, U, V and 1 to red, green and blue: BT.601 in its limited range.
MATRIX = np.array([[1.1644, 0, 1.5960, -222.92], [1.1644, -0.3918, -0.8130, 135.58], [1.1644, 2.0172, 0, -276.84]])
MOST_STEPS = 4  # OpenCV rounds to 8 bits after each call.
TURN_SECONDS = 0.1


def make_frame() -> Array:
    """Noise in the luma shows any aliasing. The chroma is smooth, since OpenCV does not interpolate it."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    luma = 125 + 25 * np.sin(x / 40 + y / 70) + np.random.default_rng(1).uniform(-30, 30, x.shape)
    chroma = 128 + 20 * np.dstack([np.sin(x / 200 - y / 300), np.cos(x / 350 + y / 150)])[::2, ::2]
    return np.vstack([luma, chroma.reshape(-1, WIDTH)]).round().astype(np.uint8)


class OpenCV:
    """Several routes to one output. Every call writes into memory that is there already."""

    def __init__(self, frame: Array, side: int, fit: str, kind: str) -> None:
        rows = round(side * HEIGHT / WIDTH) if fit == "letterbox" else side
        top = (side - rows) // 2
        self.frame, self.size = frame, (side, rows)
        self.planes = frame[:HEIGHT], frame[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2)
        self.rgb = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        self.luma, self.u, self.v = np.empty((3, rows, side), np.uint8)
        self.chroma = np.empty((rows, side, 2), np.uint8)
        self.half_chroma = np.empty((rows // 2, side // 2, 2), np.uint8)
        self.yuv = np.empty((rows, side, 3), np.uint8)
        self.canvas = np.empty((side, side, 3), np.uint8)
        self.above, self.picture, self.below = np.split(self.canvas, [top, top + rows])
        self.channels = list(np.empty((3, side, side), np.uint8))
        self.output: Array = np.empty((3, side, side), np.float32) if kind == "F32" else self.canvas

    def colour_first(self, interpolation: int = cv2.INTER_AREA) -> None:
        cv2.cvtColor(self.frame, cv2.COLOR_YUV2RGB_NV12, self.rgb)
        cv2.resize(self.rgb, self.size, self.picture, interpolation=interpolation)
        self.finish()

    def planes_first(self) -> None:
        self.resize_planes(self.chroma)
        cv2.split(self.chroma, [self.u, self.v])
        cv2.merge([self.luma, self.u, self.v], self.yuv)
        cv2.transform(self.yuv, MATRIX, self.picture)
        self.finish()

    def small_nv12(self) -> None:
        """It has half of the others' resolution in colour, which is not held against it."""
        self.resize_planes(self.half_chroma)
        cv2.cvtColorTwoPlane(self.luma, self.half_chroma, cv2.COLOR_YUV2RGB_NV12, self.picture)
        self.finish()

    def resize_planes(self, chroma: Array) -> None:
        for plane, resized in zip(self.planes, (self.luma, chroma)):
            cv2.resize(plane, resized.shape[1::-1], resized, interpolation=cv2.INTER_AREA)

    def finish(self) -> None:
        self.above.fill(FILL)
        self.below.fill(FILL)
        if self.output is not self.canvas:  # Several times as fast as cv2.dnn.blobFromImage.
            cv2.split(self.canvas, self.channels)
            for channel, plane, mean, deviation in zip(self.channels, self.output, MEAN, DEVIATION):
                cv2.addWeighted(channel, 1 / deviation, channel, 0, -mean / deviation, plane, cv2.CV_32F)

    def steps_from(self, route: Route, lathe_output: bytes) -> int:
        """The greatest difference from Lathe's output, in steps of an 8-bit pixel."""
        self.output.fill(0)
        route()
        other = np.frombuffer(lathe_output, self.output.dtype).reshape(self.output.shape)
        steps = 1 if self.output is self.canvas else np.reshape(DEVIATION, (3, 1, 1))
        return round(float(np.max(np.abs(self.output.astype(np.float64) - other) * steps)))


def compare(lathe_frames: Path, passes: int) -> bool:
    """Returns whether Lathe is twice as fast in every case."""
    cv2.setNumThreads(1)
    frame, met = make_frame(), True
    print(f"1080p NV12 to a network's input, in microseconds, against the fastest route of OpenCV {cv2.__version__}")
    print(f"{'output':28}{'Lathe':>7}{'OpenCV':>8}{'ratio':>8}  {'route':14}{'steps apart':>11}{'bilinear':>10}")
    for side, fit, kind in product((224, 640), ("stretch", "letterbox"), ("U8", "F32")):
        peer = OpenCV(frame, side, fit, kind)
        same: dict[str, Route] = {x.__name__: x for x in (peer.colour_first, peer.planes_first, peer.small_nv12)}
        routes = same | {"bilinear": partial(peer.colour_first, cv2.INTER_LINEAR)}
        ours, theirs, output = math.inf, dict.fromkeys(routes, math.inf), b""
        for _ in range(passes):
            command = [str(word) for word in (lathe_frames, HEIGHT, WIDTH, side, fit, kind)]
            microseconds, output = subprocess.check_output(command, input=frame.tobytes()).split(b"\n", 1)
            ours = min(ours, float(microseconds))
            theirs = {name: min(theirs[name], fastest(route, TURN_SECONDS)) for name, route in routes.items()}
        steps = {name: peer.steps_from(route, output) for name, route in same.items()}
        if max(steps.values()) > MOST_STEPS:
            raise RuntimeError(f"OpenCV's pixels for {side} {fit} {kind} are so many steps from Lathe's: {steps}")
        best = min(same, key=theirs.__getitem__)
        met = met and theirs[best] >= 2 * ours
        name = f"{side}x{side} {fit} {kind} {'NHWC' if kind == 'U8' else 'NCHW'}"
        times = f"{ours:7.0f}{theirs[best]:8.0f}{theirs[best] / ours:7.2f}x"
        print(f"{name:28}{times}  {best:14}{steps[best]:11}{theirs['bilinear']:10.0f}")
    print("The last column is cvtColor and a bilinear resize, which aliases.\n")
    return met
