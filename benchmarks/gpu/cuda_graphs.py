"""Times MobileNetV2 and ResNet-50 in F16 and NHWC on one NVIDIA GPU: Lathe's `Network`, and torchvision's model with
its batch norms folded, replayed as a CUDA graph. A ratio is PyTorch's time over Lathe's, by the host's clock.
"""

import argparse
import csv
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from torch.fx.experimental.optimization import fuse

MODELS = {"MobileNetV2": "mobilenet_v2", "ResNet-50": "resnet50"}


def fastest(run: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start)

    return min(once() for _ in range(60))


def pytorch_times(name: str, batch: int) -> tuple[float, float]:
    """From the host's memory to the host's memory, and on the device alone."""
    model = fuse(torchvision.models.get_model(name).eval()).to("cuda", torch.half, memory_format=torch.channels_last)
    images = torch.randn(batch, 3, 224, 224).to(torch.half, memory_format=torch.channels_last)
    x, graph = images.cuda(), torch.cuda.CUDAGraph()
    for _ in range(3):
        model(x)
    with torch.cuda.graph(graph):
        y = model(x)
    return fastest(lambda: (x.copy_(images), graph.replay(), y.cpu())), fastest(graph.replay)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lathe_bench", type=Path)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    options = ["--suite", "networks", "--backend", "opencl", "--device", "NVIDIA", "--type", "F16", "--format", "csv"]
    print(f"{'network':12}{'batch':>6}{'Lathe, us':>11}{'PyTorch':>16}{'without copies':>16}")
    for name, model in MODELS.items():
        for batch in 1, 64:
            report = subprocess.check_output(
                [args.lathe_bench, *options, "--filter", name, "--batch", str(batch)], text=True
            )
            ours = float(next(csv.DictReader(report.splitlines()))["microseconds"])
            cells = "".join(f"{theirs:10.0f}{theirs / ours:5.2f}x" for theirs in pytorch_times(model, batch))
            print(f"{name:12}{batch:6}{ours:11.0f}{cells}", flush=True)


if __name__ == "__main__":
    main()
