"""Times the extended suite against ONNX Runtime, OpenVINO and, in NHWC, LiteRT, on one thread."""

import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import extended_models
import runtimes
import transformer_models
import value_models
from layers import EXTENDED, Layer, fastest, read_layers
from litert_peer import lathe_report
from runtimes import Loaded

TYPES = {"F32": False, "QASYMM8_SIGNED": True}  # Whether it is quantised.
TURN_SECONDS = 0.02


def has_peers(layer: Layer) -> bool:
    """An adaptive pool has if its windows are those of a plain one. The convolutions are yardsticks for other rows."""
    uneven = layer.op.startswith("adaptive") and max(layer.h % layer.kh, layer.w % layer.kw) > 1
    return layer.op != "conv" and not uneven


def load_peers(layer: Layer, quantized: bool, layout: str) -> dict[str, Loaded]:
    values, peers = layer.op in value_models.OPERATORS, {}
    if layer.op in transformer_models.OPERATORS:
        models = transformer_models.layer_models(layer)
        return {name: runtimes.on_onnx_runtime(*model) for name, model in models.items()}
    if layer.op != "detect":
        onnx = (value_models.OnnxValues if values else extended_models.OnnxLayer)(
            layer, quantized, layout.lower()
        ).model()
        peers = {"ONNX Runtime": runtimes.on_onnx_runtime(*onnx), "OpenVINO": runtimes.on_openvino(*onnx)}
    litert_model = value_models.litert_model if values else extended_models.litert_model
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
    times = {name: fastest(peer.run, 0.2) for name, peer in peers.items()}
    return times | {"ONNX Runtime's own operator": times["ONNX Runtime"]}


def compare(lathe_bench: Path, passes: int, chosen: list[str]) -> None:
    """`chosen` has names of operators, or none for all."""
    layers, calls = {layer.name: layer for layer in read_layers(EXTENDED) if has_peers(layer)}, call_times()
    operators = dict.fromkeys(layer.op for layer in layers.values() if not chosen or layer.op in chosen)
    cases = [(kind, layout) for kind in TYPES for layout in ("NHWC", "NCHW")]
    ratios: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    losses = []
    for op in operators:
        print(op, file=sys.stderr)
        peers: dict[tuple[str, str, str], dict[str, Loaded]] = {}
        ours: dict[tuple[str, str, str], float] = defaultdict(lambda: math.inf)
        theirs: dict[tuple[str, str, str], tuple[float, str]] = defaultdict(lambda: (math.inf, ""))
        selection = ("--suite", "extended", "--op", op, "--type", ",".join(TYPES), "--min-time", TURN_SECONDS)
        for _ in range(passes):
            for row in lathe_report(lathe_bench, *selection)["results"]:
                name, kind, layout = key = row["name"], row["type"], row["layout"]
                if name not in layers or (op in transformer_models.OPERATORS and layout != "NHWC"):
                    continue
                if key not in peers:
                    peers[key] = load_peers(layers[name], TYPES[kind], layout)
                ours[key] = min(ours[key], row["microseconds"])
                times = [(fastest(loaded.run, TURN_SECONDS) - calls[peer], peer) for peer, loaded in peers[key].items()]
                theirs[key] = min(theirs[key], *times)
        for (name, kind, layout), (microseconds, peer) in theirs.items():
            ratio = microseconds / ours[name, kind, layout]
            ratios[op, kind, layout].append(ratio)
            if ratio < 1:
                losses.append(f"  {ratio:4.2f}x {name} {kind} {layout}, against {peer}")

    print("The best peer's time over Lathe's, as geometric means")
    print(f"{'operator':16}" + "".join(f"{f'{kind} {layout}':>21}" for kind, layout in cases) + f"{'all':>8}")
    for op in operators:
        means = {case: geometric_mean(found) for case in cases if (found := ratios[(op, *case)])}
        cells = "".join(f"{means[case]:20.2f}x" if case in means else f"{'-':>21}" for case in cases)
        print(f"{op:16}{cells}{geometric_mean(means.values()):7.2f}x")
    total = sum(map(len, ratios.values()))
    print(f"\nA peer is faster on {len(losses)} of {total} cases", *sorted(losses), "", sep="\n")
