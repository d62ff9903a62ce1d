"""Checks that includes run one way, and that the umbrella headers list every operator. `--write` rewrites those."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include/lathe"

# What a folder of include/lathe may include, besides itself.
LAYERS = {
    "core": [],
    "ops": ["core"],
    "simd": ["core"],
    "graph": ["core", "ops"],
    "reference": ["core", "ops"],
    "cpu": ["core", "ops", "simd"],
    "opencl": ["core", "ops"],
    "testing": ["core", "ops", "reference"],
}

# What a kernel family may include, besides itself and base/.
FAMILIES = {
    "include/lathe/cpu/kernels": {
        "attention": ["gemm"],
        "conv": ["gemm", "move"],
        "pool": ["reduce"],
        "projection": ["gemm"],
    },
    "include/lathe/opencl/kernels": {"norm": ["reduce"]},
    "kernels_cl": {"norm": ["reduce"], "softmax": ["reduce"]},
}


def includes(file: Path) -> list[str]:
    return re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)


def layer_faults() -> Iterator[str]:
    for file in sorted(HEADERS.glob("*/**/*.hpp")):
        layer, *inside = file.relative_to(HEADERS).parts
        for header in includes(file):
            folders = header.split("/")[1:-1]
            downwards = not folders or folders[0] in [layer, *LAYERS[layer]]
            if not downwards or (inside[0] == "runtime" and "kernels" in folders):
                yield f"{file.relative_to(ROOT)} must not include {header}"


def family_faults() -> Iterator[str]:
    for folder, uses in FAMILIES.items():
        prefix = folder.removeprefix("include/") + "/" if folder.startswith("include/") else ""
        for file in sorted(path for path in (ROOT / folder).glob("*/**/*") if path.is_file()):
            family = file.relative_to(ROOT / folder).parts[0]
            for header in includes(file):
                other = header.removeprefix(prefix).split("/")[0]
                if header.startswith(prefix) and other not in [family, "base", *uses.get(family, [])]:
                    yield f"{file.relative_to(ROOT)} must not include {header}"


def umbrella(backend: str) -> str:
    """The back end's header with its list of operators brought up to date. Its other includes stay."""
    operators = {file.name for file in HEADERS.glob("ops/*.hpp") if "#define LATHE_INSTANCE_" in file.read_text()}
    file = HEADERS / f"{backend}.hpp"
    kept = {header for header in includes(file) if (ROOT / "include" / header).exists()}
    headers = sorted(kept | {f"lathe/{backend}/{name}" for name in operators})
    return file.read_text().split("#include")[0] + "".join(f'#include "{header}"\n' for header in headers)


def main() -> int:
    faults = [*layer_faults(), *family_faults()]
    for backend in ("cpu", "opencl", "reference"):
        file, text = HEADERS / f"{backend}.hpp", umbrella(backend)
        if sys.argv[1:] == ["--write"]:
            file.write_text(text)
        elif file.read_text() != text:
            faults.append(f"{file.relative_to(ROOT)} does not list the operators: run ./dev format")
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
