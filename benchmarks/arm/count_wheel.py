"""`count_wheel.py litert|onnx MODEL...` runs under qemu, and has the plugin count one call of each model. The input
is in MODEL.npy, and the output goes into MODEL.out.
"""

import gc
import os
import sys
from pathlib import Path

import numpy as np
import runtimes


def main(peer: str, *models: str) -> None:
    load = runtimes.on_litert if peer == "litert" else runtimes.on_onnx_runtime
    gc.disable()
    for model in models:
        try:
            loaded = load(Path(model).read_bytes(), [np.load(f"{model}.npy")])
            loaded.run()
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
            print("refused", *str(error).split(), flush=True)
            continue
        os.getppid()
        loaded.run()
        os.getppid()
        loaded.result().tofile(f"{model}.out")
        print("done", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
