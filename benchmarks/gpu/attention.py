"""Times attention in F16 on one NVIDIA GPU: Lathe's, and PyTorch's `scaled_dot_product_attention` with the kernel that
it chooses and with FlashAttention. A ratio is PyTorch's time over Lathe's.
"""

import argparse
import csv
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from torch.nn import attention, functional
from triton.testing import do_bench

sys.path.append(str(Path(__file__).parent.parent / "peers"))
from layers import Layer, read_layers


def pytorch_times(layer: Layer) -> tuple[float, float]:
    sizes = (layer.h, layer.w), (layer.kh, layer.kw), (layer.kh, layer.kw)
    tensors = [torch.randn(layer.n, *size, layer.c, device="cuda", dtype=torch.half).transpose(1, 2) for size in sizes]
    options = {"is_causal": layer.kind == "causal", "enable_gqa": layer.kw != layer.w}
    call = partial(functional.scaled_dot_product_attention, *tensors, **options)
    chosen = do_bench(call, return_mode="median")
    with attention.sdpa_kernel(attention.SDPBackend.FLASH_ATTENTION):
        return 1e3 * chosen, 1e3 * do_bench(call, return_mode="median")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lathe_bench", type=Path)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_suffix(".csv"))
    args = parser.parse_args()
    options = ["--backend", "opencl", "--device", "NVIDIA", "--type", "F16", "--format", "csv"]
    report = subprocess.check_output([args.lathe_bench, *options, "--workloads", args.workloads], text=True)
    print(f"{'layer':18}{'Lathe, us':>10}{'TFLOP/s':>9}{'PyTorch':>16}{'FlashAttention':>16}")
    for layer, row in zip(read_layers(args.workloads), csv.DictReader(report.splitlines())):
        ours = float(row["microseconds"])
        cells = "".join(f"{theirs:10.1f}{theirs / ours:5.2f}x" for theirs in pytorch_times(layer))
        print(f"{layer.name:18}{ours:10.1f}{float(row['gflops']) / 1e3:9.0f}{cells}  {row['kernel']}", flush=True)


if __name__ == "__main__":
    main()
