"""Times the built-in vision transformer against ONNX Runtime, in F32."""

import math
import time
from pathlib import Path

import runtimes
from layers import fastest
from litert_peer import lathe_report
from transformer_models import vision_transformer

FORMS = {"as exported": False, "with fused attention": True}


def compare(lathe_bench: Path, passes: int, thread_counts: list[int]) -> None:
    print(f"{'network':12}{'threads':>7}{'Lathe, ms':>11}" + "".join(f"{f'ONNX Runtime {form}':>36}" for form in FORMS))
    for side in 224, 518:
        models = [vision_transformer(side, fused) for fused in FORMS.values()]
        for threads in thread_counts:
            peers = [runtimes.on_onnx_runtime(*model, threads) for model in models]
            selection = "--suite", "networks", "--filter", f"DINOv2-{side}", "--type", "F32", "--threads", threads
            ours, theirs = math.inf, [math.inf] * len(peers)
            for _ in range(passes):
                theirs = [min(best, fastest(peer.run, 0.5)) for best, peer in zip(theirs, peers)]
                time.sleep(0.05)  # Their threads stop spinning.
                ours = min(ours, lathe_report(lathe_bench, *selection, "--min-time", 0.2)["results"][0]["microseconds"])
            cells = "".join(f"{best / 1e3:29.1f}{best / ours:6.2f}x" for best in theirs)
            print(f"{f'DINOv2-{side}':12}{threads:7}{ours / 1e3:11.1f}{cells}", flush=True)
    print()
