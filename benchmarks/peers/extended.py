"""Times the extended suite against ONNX Runtime, OpenVINO and, in NHWC, LiteRT, on one thread."""

import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import runtimes
from extended_models import OnnxLayer, litert_model
from layers import EXTENDED, Layer, fastest, read_layers
from litert_peer import lathe_report
from runtimes import Loaded

TYPES = {"F32": False, "QASYMM8_SIGNED": True}  # Whether it is quantised.
TURN_SECONDS = 0.02


def load_peers(layer: Layer, quantized: bool, layout: str) -> dict[str, Loaded]:
    onnx = OnnxLayer(layer, quantized, layout.lower()).model()
    peers = {"ONNX Runtime": runtimes.on_onnx_runtime(*onnx), "OpenVINO": runtimes.on_openvino(*onnx)}
    if (layout == "NHWC" or layer.op == "matmul") and (tflite := litert_model(layer, quantized)):
        peers["LiteRT"] = runtimes.on_litert(*tflite)
    for peer in peers.values():
        peer.run()
    if len({peer.result().size for peer in peers.values()}) > 1:
        raise RuntimeError(f"the peers' outputs for {layer.name} differ in size")
    return peers


def call_times() -> dict[str, float]:
    """What a call from Python costs each peer, which is not held against it."""
    peers = load_peers(Layer("call", "activate", 1, 1, 1, kind="relu6"), False, "NHWC")
    return {name: fastest(peer.run, 0.2) for name, peer in peers.items()}


def compare(lathe_bench: Path, passes: int) -> None:
    layers, calls = [layer for layer in read_layers(EXTENDED) if layer.op != "conv"], call_times()
    cases = [(kind, layout) for kind in TYPES for layout in ("NHWC", "NCHW")]
    ratios: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    losses = []
    for op in dict.fromkeys(layer.op for layer in layers):
        print(op, file=sys.stderr)
        some = [layer for layer in layers if layer.op == op]
        peers = {(x.name, *case): load_peers(x, TYPES[case[0]], case[1]) for x in some for case in cases}
        ours, theirs = dict.fromkeys(peers, math.inf), dict.fromkeys(peers, (math.inf, ""))
        selection = ("--suite", "extended", "--op", op, "--type", ",".join(TYPES), "--min-time", TURN_SECONDS)
        for _ in range(passes):
            for row in lathe_report(lathe_bench, *selection)["results"]:
                key = row["name"], row["type"], row["layout"]
                ours[key] = min(ours[key], row["microseconds"])
                times = [(fastest(peer.run, TURN_SECONDS) - calls[name], name) for name, peer in peers[key].items()]
                theirs[key] = min(theirs[key], *times)
        for (name, kind, layout), (microseconds, peer) in theirs.items():
            ratio = microseconds / ours[name, kind, layout]
            ratios[op, kind, layout].append(ratio)
            if ratio < 1:
                losses.append(f"  {ratio:4.2f}x {name} {kind} {layout}, against {peer}")

    print("The best peer's time over Lathe's, as geometric means")
    print(f"{'operator':10}" + "".join(f"{f'{kind} {layout}':>21}" for kind, layout in cases) + f"{'all':>8}")
    for op in dict.fromkeys(layer.op for layer in layers):
        means = [geometric_mean(ratios[op, kind, layout]) for kind, layout in cases]
        print(f"{op:10}" + "".join(f"{mean:20.2f}x" for mean in means) + f"{geometric_mean(means):7.2f}x")
    print(f"\nA peer is faster on {len(losses)} of {len(layers) * len(cases)} cases", *sorted(losses), "", sep="\n")
