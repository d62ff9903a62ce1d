"""Times whole networks on lathe-net and on LiteRT, ONNX Runtime and OpenVINO, in short turns."""

import csv
import math
import subprocess
import sys
import time
from pathlib import Path

import chart
import export_tflite
import numpy as np
import runtimes
from layers import fastest
from litert_peer import lathe_report
from runtimes import Array, Loaded
from twin_networks import NETWORKS, Twins

TURN_SECONDS = 0.15
PEERS = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def export(twins: Twins, model: bytes, stem: Path) -> Path:
    network, image = stem.with_suffix(".safetensors"), stem.with_suffix(".npy")
    stem.with_suffix(".tflite").write_bytes(model)
    np.save(image, twins.tflite.inputs[0])
    command = [sys.executable, "-B", export_tflite.__file__, stem.with_suffix(".tflite"), network, "--input", image]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return network


def require_agreement(name: str, peer: Loaded, scores: Array) -> None:
    """Rounding differs, and so does the zero point. Another network's scores would not correlate at all."""
    peer.run()
    if not np.corrcoef(peer.result().ravel(), scores.ravel())[0, 1] > 0.98:
        raise RuntimeError(f"{name} and Lathe give different scores")


def race(lathe_net: Path, arguments: list[object], peers: dict[str, Loaded], passes: int) -> tuple[float, str, float]:
    """Lathe's microseconds, the best peer, and its."""
    ours, theirs = math.inf, dict.fromkeys(peers, math.inf)
    for _ in range(passes):
        for name, peer in peers.items():
            theirs[name] = min(theirs[name], fastest(peer.run, TURN_SECONDS))
            time.sleep(0.05)  # Its threads stop spinning.
        # Two thirds of that time go to the whole network.
        ours = min(ours, lathe_report(lathe_net, *arguments, "--min-time", 1.5 * TURN_SECONDS)["microseconds"])
    best = min(theirs, key=theirs.__getitem__)
    return ours, best, theirs[best]


def load(peer: str, twins: Twins, models: tuple[bytes, bytes], threads: int, label: str) -> Loaded:
    if peer == "litert":
        return runtimes.on_litert(models[0], twins.tflite.inputs, threads)
    if peer == "onnxruntime":
        return runtimes.on_onnx_runtime(models[1], twins.onnx.inputs, threads)
    return runtimes.on_openvino(models[1], twins.onnx.inputs, threads, "bf16" if label == "BF16" else "f32")


def compare(lathe_net: Path, passes: int, folder: Path, chosen: list[str], thread_counts: list[int]) -> None:
    """`chosen` has keys of `PEERS`. Of those, OpenVINO alone computes in BF16."""
    has_bf16 = "openvino" in chosen and runtimes.openvino_has_bf16()
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[chart.NetworkRow] = []
    print(f"{'network':12}{'type':7}{'threads':>7}{'Lathe, ms':>11}{'peer, ms':>10}{'ratio':>7}  best peer")
    for name, build in NETWORKS.items():
        floats = Twins(build)
        for kind, twins in ("8-bit", Twins(build, floats.measure_spans())), ("F32", floats):
            models = twins.encode()
            network, saved = export(twins, models[0], folder / f"{name}-{kind}"), folder / "scores.npy"
            lathe_report(lathe_net, network, "--min-time", 0, "--output", saved)
            for label in ["F32", "BF16"] if kind == "F32" and has_bf16 else [kind]:
                for threads in thread_counts:
                    peers = {PEERS[peer]: load(peer, twins, models, threads, label) for peer in chosen}
                    for peer_name, peer in peers.items():
                        require_agreement(peer_name, peer, np.load(saved))
                    arguments = [network, "--threads", threads, "--precision", "bf16" if label == "BF16" else "full"]
                    ours, best, theirs = race(lathe_net, arguments, peers, passes)
                    rows.append(chart.NetworkRow(name, label, threads, ours, best, theirs))
                    times = f"{ours / 1e3:11.2f}{theirs / 1e3:10.2f}{theirs / ours:6.2f}x"
                    print(f"{name:12}{label:7}{threads:7}{times}  {best}", flush=True)
    with (folder / "networks.csv").open("w", newline="") as file:
        csv.writer(file).writerows([chart.NetworkRow._fields, *rows])
    chart.draw_networks(rows, [PEERS[peer] for peer in chosen], folder / "networks.svg")
    print(f"times and chart: {folder}\n")
