"""Times Lathe and its CPU peers in alternating passes. A ratio is the peer's time over Lathe's."""

import argparse
import csv
import os
import subprocess
import sys
from pathlib import Path

import chart
import extended
import frames
import litert_peer
import networks
import onnxruntime_peer
import ratios
import scaling
import vit
from layers import BUILT_IN, read_layers

BUILD = Path(__file__).resolve().parents[2] / "build"
PARTS = ("networks", "vit", "kernels", "extended", "litert-layers", "litert-network", "threads", "sizes", "frames")


def compare_kernels(programs: Path, workloads: Path, passes: int, folder: Path) -> bool:
    """Against oneDNN, XNNPACK and ONNX Runtime, on one thread. Returns whether every target is met."""
    folder.mkdir(parents=True, exist_ok=True)
    lathe_csv, peers_csv, svg = folder / "lathe.csv", folder / "peers.csv", folder / "ratios.svg"
    bench = [str(programs / "lathe-bench"), "--workloads", str(workloads)]
    with lathe_csv.open("w") as ours, peers_csv.open("w", newline="") as theirs:
        for number in range(passes):
            print(f"pass {number + 1} of {passes}", file=sys.stderr)
            subprocess.run([*bench, "--type", "F32,F16,QASYMM8", "--format", "csv"], stdout=ours, check=True)
            subprocess.run([programs / "lathe-peers", workloads], stdout=theirs, check=True)
            csv.writer(theirs, lineterminator="\n").writerows(onnxruntime_peer.rows(read_layers(workloads)))
            theirs.flush()
    groups = ratios.read_groups("cpu", lathe_csv, peers_csv)
    met = ratios.report(groups)
    chart.draw(groups, svg)
    print(f"times and chart: {folder}\n")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("--only", choices=PARTS, help="one part of the comparison")
    parser.add_argument("--workloads", type=Path, default=BUILT_IN, help="a plain CSV file of layers")
    parser.add_argument("--passes", type=int, default=3, help="turns for each side (3)")
    parser.add_argument(
        "--network",
        type=Path,
        nargs=2,
        metavar=("TFLITE", "SAFETENSORS"),
        help="a model and its network file (MobileNetV2 from LATHE_TEST_DATA)",
    )
    parser.add_argument(
        "--peers", nargs="+", choices=networks.PEERS, default=list(networks.PEERS), help="those of `networks` (all)"
    )
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="in `networks` and `vit` (1 2)"
    )
    parser.add_argument("--op", nargs="+", default=[], help="the operators of `extended` (all)")
    parser.add_argument("--programs", type=Path, default=BUILD / "release/bin", help="the folder of Lathe's programs")
    parser.add_argument("--output", type=Path, default=BUILD / "compare", help="the folder for the times and the chart")
    arguments = parser.parse_args()
    if min(arguments.passes, *arguments.threads) < 1:
        parser.error("--passes and --threads must be 1 or more")
    parts = [arguments.only] if arguments.only else PARTS
    files = arguments.network
    if not files and (data := os.environ.get("LATHE_TEST_DATA")):
        files = [
            Path(data, "networks", x) for x in ("mobilenet_v2_1.0_224_quant.tflite", "mobilenet_v2_u8.safetensors")
        ]

    if grouped := [layer.name for layer in read_layers(arguments.workloads) if layer.groups > 1]:
        parser.error(f"the peers are not timed with groups, as {grouped[0]} has")

    met = True
    if "networks" in parts:
        networks.compare(
            arguments.programs / "lathe-net", 3 * arguments.passes, arguments.output, arguments.peers, arguments.threads
        )
    if "vit" in parts:
        vit.compare(arguments.programs / "lathe-bench", arguments.passes, arguments.threads)
    if "kernels" in parts:
        met = compare_kernels(arguments.programs, arguments.workloads, arguments.passes, arguments.output)
    if "extended" in parts:
        extended.compare(arguments.programs / "lathe-bench", arguments.passes, arguments.op)
    if "litert-layers" in parts:
        litert_peer.compare_layers(arguments.programs / "lathe-bench", arguments.workloads, arguments.passes)
    if "litert-network" in parts and files:
        litert_peer.compare_network(arguments.programs / "lathe-net", files[0], files[1], arguments.passes)
    elif "litert-network" in parts:
        print("no whole network is compared: give --network, or set LATHE_TEST_DATA", file=sys.stderr)
    if "threads" in parts:
        scaling.compare_threads(arguments.programs / "lathe-bench", arguments.workloads, arguments.passes)
    if "sizes" in parts:
        scaling.compare_sizes(arguments.programs / "lathe-bench", arguments.workloads, arguments.passes)
    if "frames" in parts:
        met = frames.compare(arguments.programs / "lathe-frames", arguments.passes) and met
    return 0 if met else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        print(f"compare: {error}", file=sys.stderr)
        sys.exit(2)
