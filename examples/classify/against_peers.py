"""Checks the classify example's logits against PyTorch's, and times it in turns with ONNX Runtime on one thread.

Needs torch, timm, onnx and onnxruntime, and the program that `./dev classify` last built. Exits with 1 if a logit is
off by more than the tolerance, or if Lathe is not 1.3 times as fast.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import timm
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps

PROGRAM = Path(__file__).resolve().parents[2] / "build/release/bin/classify"
TARGET_RATIO = 1.3
RUNS = 15


def run_lathe(photo: Path, weights: Path, runs: int) -> tuple[NDArray[np.float32], float]:
    """The logits, and the fastest run's milliseconds."""
    command = [str(PROGRAM), str(photo), "--weights", str(weights), "--runs", str(runs), "--logits"]
    *logits, milliseconds, _ = subprocess.check_output(command, text=True).split()
    return np.array(logits, np.float32), float(milliseconds)


def open_onnxruntime(model: Any, x: Any, path: Path) -> Any:
    """A session on one thread, with every optimisation."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(model, (x,), str(path), input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def run_onnxruntime(runtime: Any, x: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    fastest = math.inf
    for _ in range(RUNS):
        start = time.perf_counter()
        (logits,) = runtime.run(None, {"x": x})
        fastest = min(fastest, time.perf_counter() - start)
    return logits[0], 1e3 * fastest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--weights", type=Path, metavar="FOLDER", help="holds model.safetensors")
    parser.add_argument("--tolerance", type=float, default=1e-3, help="for a logit; the default suits F32")
    parser.add_argument("--passes", type=int, default=5, help="turns for each side; 0 checks the logits alone")
    args = parser.parse_args()
    if args.weights:
        weights = args.weights / "model.safetensors"
    else:
        revision = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
        weights = Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors", revision=revision))

    model = timm.create_model("resnet18.a1_in1k", checkpoint_path=str(weights)).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    scale, crop = transform.transforms[:2]
    photo = ImageOps.exif_transpose(Image.open(args.photo)).convert("RGB")
    x = transform(photo)[None]
    with torch.no_grad():
        expected = model(x)[0].numpy()

    with tempfile.TemporaryDirectory() as folder:
        # Image libraries scale differently. The example cuts this frame off, and has nothing left to scale.
        framed = Path(folder, "framed.png")
        ImageOps.expand(crop(scale(photo)), 6).save(framed)
        error = float(np.abs(run_lathe(framed, weights, 1)[0] - expected).max())
        print(f"Largest difference from the logits of PyTorch {torch.__version__}: {error:.2g}")
        if args.passes < 1:
            return 0 if error <= args.tolerance else 1

        runtime = open_onnxruntime(model, x, Path(folder, "resnet18.onnx"))
        ours = theirs = math.inf
        for _ in range(args.passes):
            ours = min(ours, run_lathe(framed, weights, RUNS)[1])
            logits, milliseconds = run_onnxruntime(runtime, x.numpy())
            np.testing.assert_allclose(logits, expected, atol=1e-3, err_msg="ONNX Runtime's logits are wrong")
            theirs = min(theirs, milliseconds)
    print(f"ONNX Runtime {onnxruntime.__version__}: {theirs:.2f} ms; Lathe: {ours:.2f} ms; {theirs / ours:.2f}x")
    return 0 if error <= args.tolerance and theirs / ours >= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
