"""alone.py INCLUDE_FOLDER COMPILER FLAG...: compiles each header under INCLUDE_FOLDER by itself, with clang.

Most of a header's time goes on the standard library, xsimd and OpenCL, so a few headers are precompiled. A header gets
one of those only if it includes that one anyway, outside any #if. That cannot hide a missing include.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

FOLDER = Path(sys.argv[1])
COMMAND = [*sys.argv[2:], f"-I{FOLDER}", "-xc++"]
NEON = ["--target=aarch64-linux-gnu", "-march=armv8.6-a+fp16"]
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))

# The costliest first.
PRECOMPILED = [
    "lathe/cpu/runtime/launch.hpp",
    "lathe/opencl/backend.hpp",
    "lathe/simd/vector.hpp",
    "lathe/core/check.hpp",
    "lathe/core/view.hpp",
]


@cache
def always_included(header: str) -> frozenset[str]:
    found: set[str] = set()
    depth = 0
    for directive, name in re.findall(r'^#(if|endif|include "(.*)")', (FOLDER / header).read_text(), re.MULTILINE):
        depth += {"if": 1, "endif": -1}.get(directive, 0)
        if name and depth == 0:
            found |= {name, *always_included(name)}
    return frozenset(found)


def compiles(header: str, flags: list[str]) -> bool:
    # Through an #include, as in a main file clang would warn of #pragma once and of unused constants.
    with tempfile.NamedTemporaryFile("w") as unit:
        print(f"#include <{header}>", file=unit, flush=True)
        return subprocess.run([*COMMAND, *flags, unit.name], check=False).returncode == 0


def main() -> int:
    headers = sorted(str(file.relative_to(FOLDER)) for file in FOLDER.glob("lathe/**/*.hpp"))
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(JOBS) as pool:

        @cache
        def precompiled(header: str, *flags: str) -> str:
            source = Path(tempfile.mkdtemp(dir=work), "first.hpp")
            source.write_text(f"#include <{header}>\n")
            command = [*COMMAND, *flags, "-fpch-instantiate-templates", "-xc++-header"]
            subprocess.run([*command, str(source), "-o", f"{source}.pch"], check=True)
            return f"{source}.pch"

        def flags_for(header: str) -> list[str]:
            target = NEON if "/neon/" in header else ["-march=haswell"]
            first = next((name for name in PRECOMPILED if name in always_included(header)), None)
            return [*target, "-fsyntax-only", *(["-include-pch", precompiled(first, *target)] if first else [])]

        verdicts = list(pool.map(compiles, headers, map(flags_for, headers)))
    failed = [header for header, verdict in zip(headers, verdicts) if not verdict]
    print(f"{len(headers) - len(failed)} of {len(headers)} headers compile alone", *failed, sep="\nFAILED: ")
    return 0 if headers and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
