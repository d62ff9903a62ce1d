"""Times PyTorch and cuDNN on the layers of a workload file, as lathe-bench times Lathe on a GPU: the median time
between device events, with the L2 cache flushed before each call. TF32 is off.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional
from triton.testing import do_bench

sys.path.append(str(Path(__file__).parent.parent / "peers"))
from layers import BUILT_IN, Layer, read_layers

TYPES = {"F32": torch.float32, "F16": torch.float16}
LAYOUTS = {"NHWC": torch.channels_last, "NCHW": torch.contiguous_format}
REDUCTIONS = {"reduce_mean": torch.mean, "reduce_sum": torch.sum, "reduce_min": torch.amin, "reduce_max": torch.amax}


def make_call(layer: Layer, batch: int, dtype: torch.dtype, layout: torch.memory_format) -> Callable[[], object]:
    def random(*shape: int) -> torch.Tensor:
        values = torch.randn(*shape, device="cuda", dtype=dtype)
        return values.contiguous(memory_format=layout) if len(shape) == 4 else values

    x = random(layer.n * batch, layer.c, layer.h, layer.w)
    window = layer.kh, layer.kw
    if layer.op in ("conv", "depthwise"):  # Without a bias, which PyTorch would add in a second kernel.
        groups = layer.c if layer.op == "depthwise" else 1
        weights = random(layer.out_c or layer.c, layer.c // groups, *window)
        return lambda: functional.conv2d(x, weights, None, layer.stride, layer.pad, layer.dilation, groups)
    if layer.op == "maxpool":
        return lambda: functional.max_pool2d(x, window, layer.stride, layer.pad, layer.dilation)
    if layer.op == "avgpool" and (*window, layer.pad) == (layer.h, layer.w, 0):
        return lambda: x.mean((2, 3), keepdim=True)
    if layer.op == "avgpool":
        return lambda: functional.avg_pool2d(x, window, layer.stride, layer.pad, count_include_pad=False)
    if layer.op == "instnorm":
        gamma, beta = random(layer.c), random(layer.c)
        return lambda: functional.instance_norm(x, weight=gamma, bias=beta)
    axes = tuple("nchw".index(axis) for axis in layer.axes)
    return lambda: REDUCTIONS[layer.op](x, axes, keepdim=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=BUILT_IN)
    parser.add_argument("--batch", type=int, default=64)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    print("name,type,layout,peer,microseconds,implementation")
    for layer in read_layers(args.workloads):
        for type_name, dtype in TYPES.items():
            for layout_name, layout in LAYOUTS.items():
                call = make_call(layer, args.batch, dtype, layout)
                microseconds = 1e3 * do_bench(call, warmup=3, rep=15, return_mode="median")
                print(
                    f"{layer.name},{type_name},{layout_name},pytorch,{microseconds:.2f},{torch.__version__}", flush=True
                )


if __name__ == "__main__":
    main()
