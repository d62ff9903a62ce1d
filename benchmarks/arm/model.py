#!/usr/bin/env python3
"""Finds the inner loops of GEMM and depthwise in what gcc and clang make at -O2 for AArch64, counts their spills, and
has llvm-mca model their cycles. Exits with 1 if a loop spills, or if the largest GEMM tile is over 10% slower than its
multiplies alone on a Neoverse core. The figures come from a model of the pipeline, without caches. They are not times.
"""

import argparse
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import workshop
from count_report import print_table

COMPILERS = {"gcc": ["aarch64-linux-gnu-g++"], "clang": ["clang++-19", "--target=aarch64-linux-gnu"]}
CORES = ["neoverse-n1", "neoverse-v2", "cortex-a55"]  # The last one's model is good for ranking alone.
LIMIT = 1.10
FAMILIES = {
    "GEMM": re.compile(r"Gemm\w*Tile"),
    "depthwise": re.compile(r"slide_\w+<|Depthwise3x3<[^(]*>::(convolve|slide)"),
}
# Each set with the types that it has new loops for. Every core with i8mm has fmlal and BF16 too.
TYPES = {"baseline": ["F32", "QASYMM8"], "dotprod": ["F16", "QASYMM8"], "i8mm": ["F32", "F16", "QASYMM8"]}
ARCHITECTURES = {**workshop.ARCHITECTURES, "i8mm": workshop.ARCHITECTURES["i8mm"] + "+fp16fml+bf16"}

MULTIPLY = re.compile(r"(fml[as]l?2?|fmul|[su]m(la|ul)l2?|mla|(s|u|us|su)dot|(s|u|us|bf)mmla|bfdot)\s+v")
BRANCH = re.compile(r"(?:b|b\.\w+|[ct]bn?z)\s.*?\b([0-9a-f]+) <")


@dataclass(frozen=True)
class Loop:
    family: str
    function: str
    body: tuple[str, ...]
    stack_registers: str  # A pattern.

    @property
    def multiplies(self) -> list[str]:
        return [line for line in self.body if MULTIPLY.match(line)]

    @property
    def spills(self) -> list[str]:
        """A GEMM loop has nothing to store, so this also finds sums that live behind some other pointer."""
        pattern = rf"\[({self.stack_registers})\b" + "|^st" * (self.family == "GEMM")
        return [line for line in self.body if re.search(pattern, line)]

    @property
    def name(self) -> str:
        """The function's template arguments, without the namespaces."""
        short = re.sub(r"\([\w:<>, ]+\)(?=\d)|\w+::", "", self.function)
        lists = re.findall(r"<((?:[^<>]|<[^<>]*>)*)>", short)
        arguments = lists[1 if "slide<" in short else 0]
        return str(arguments).strip() + ", not inlined" * ("{lambda" in short)

    @property
    def dot(self) -> str:
        return self.name.split(",")[0]


def functions(binary: Path) -> Iterator[tuple[str, dict[int, str]]]:
    """Each function's name, with its instructions by address."""
    listing = workshop.run("aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", binary)
    for text in listing.split("\n\n"):
        if heading := re.match(r"[0-9a-f]+ <(.*)>:\n", text):
            lines = re.findall(r"^ *([0-9a-f]+):\t(.*?)(?:\s*//.*)?$", text, re.MULTILINE)
            yield heading[1], {int(address, 16): line for address, line in lines}


def inner_loops(code: dict[int, str]) -> list[tuple[str, ...]]:
    """The stretches that multiply vectors, end in a branch to their start, and hold no other such stretch."""
    spans = []
    for last, line in code.items():
        if (branch := BRANCH.match(line)) and (first := int(branch[1], 16)) <= last and first in code:
            body = tuple(code[address] for address in range(first, last + 4, 4))
            if any(map(MULTIPLY.match, body)) and not any(re.match(r"ret|b\s", line) for line in body[:-1]):
                spans.append((first, last, body))
    return [body for a, b, body in spans if not any(a <= c and d <= b and (a, b) != (c, d) for c, d, _ in spans)]


def find_loops(binary: Path) -> list[Loop]:
    loops = []
    for name, code in functions(binary):
        for family, pattern in FAMILIES.items():
            if pattern.search(name.split("(lathe")[0] if family == "depthwise" else name):
                bodies = inner_loops(code)
                if not bodies and any(map(MULTIPLY.match, code.values())):
                    bodies = [tuple(code.values())]  # Not inlined into its loop, so it stores the sums on every pass.
                framed = any(re.match(r"(mov|add)\sx29, sp", line) for line in code.values())
                loops += [Loop(family, name, body, "sp|x29" if framed else "sp") for body in bodies]
    if not any(loop.family == "GEMM" for loop in loops):
        sys.exit(f"{binary}: found no GEMM loop")
    return loops


def compile_loops(compiler: str, isa: str, kind: str) -> list[Loop]:
    source = "#include <lathe/cpu/conv2d.hpp>\n#include <lathe/instantiate.hpp>\n"
    source += "".join(f"LATHE_INSTANTIATE(conv2d, lathe::{kind}, lathe::{x}, lathe::Cpu);\n" for x in ("NHWC", "NCHW"))
    if (isa, kind) == ("i8mm", "F32"):
        source += "template class lathe::detail::cpu::Bf16Conv<lathe::NHWC>;\n"
    path = workshop.BUILD / "model" / f"{compiler}-{isa}-{kind}.cpp"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    launcher = os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").replace(";", " ")
    flags = ["-std=c++20", "-O2", f"-march={ARCHITECTURES[isa]}", f"-I{workshop.ROOT / 'include'}"]
    workshop.run(*shlex.split(launcher), *COMPILERS[compiler], *flags, "-c", path, "-o", path.with_suffix(".o"))
    return find_loops(path.with_suffix(".o"))


def simulate(lines: list[str], core: str) -> tuple[float, float]:
    """The cycles of one pass, and those that the execution units need whatever the dependencies."""
    passes = 200
    with tempfile.NamedTemporaryFile("w", suffix=".s") as file:
        file.write("".join(re.sub(r"[0-9a-f]+ <.*", ".", line) + "\n" for line in lines))
        file.flush()
        text = workshop.run("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={passes}", file.name)
    [total], [bound] = re.findall(r"Total Cycles: +(\d+)", text), re.findall(r"Block RThroughput: +([\d.]+)", text)
    return int(total) / passes, float(bound)


def model(loop: Loop) -> tuple[list[str], bool]:
    """A cell for each core, and whether the loop is near enough to the bound."""
    cells, near = [], True
    for core in CORES:
        if core != "neoverse-v2" and any(re.match(r"\w+mmla|fmlal|bfdot", line) for line in loop.multiplies):
            cells.append("")
            continue
        cycles, bound = simulate(list(loop.body), core)[0], simulate(loop.multiplies, core)[1]
        slow = loop.family == "GEMM" and core.startswith("neoverse") and cycles > LIMIT * bound
        cells.append(f"{cycles:.1f} / {bound:.1f} = {cycles / bound:.2f}{' SLOW' * slow}")
        near = near and not slow
    return cells, near


def main_loops(loops: list[Loop]) -> list[Loop]:
    """The loops of each dot's largest GEMM tile, and the largest loop of each depthwise kernel."""
    by_size = sorted(loops, key=lambda loop: (len(loop.multiplies), len(loop.body)))
    most = {loop.dot: len(loop.multiplies) for loop in by_size if loop.family == "GEMM"}
    chosen = {loop.name: loop for loop in by_size if loop.family != "GEMM" or len(loop.multiplies) == most[loop.dot]}
    return sorted(chosen.values(), key=lambda loop: (loop.family, loop.name))


def report_spills(origin: object, loops: list[Loop]) -> bool:
    spilling = [loop for loop in loops if loop.spills]
    for loop in spilling:
        print(f"{origin}: {loop.family} <{loop.name}> SPILLS {len(loop.spills)} times, as in `{loop.spills[0]}`")
    print(f"{origin}: {len(spilling)} of {len(loops)} inner loops spill")
    return not spilling


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    workshop.add_list(parser, "--compiler", list(COMPILERS))
    workshop.add_list(parser, "--isa", list(workshop.ARCHITECTURES))
    workshop.add_list(parser, "--type", TYPES["i8mm"])
    workshop.add_list(parser, "--family", list(FAMILIES))
    parser.add_argument("--show", action="store_true", help="print the loops that are modelled")
    parser.add_argument("--spills", nargs="+", type=Path, metavar="FILE", help="only check built files' GEMM loops")
    parser.add_argument("--write", action="store_true", help="also put the table into build/compare-arm/model.md")
    options = parser.parse_args()
    if options.spills:
        gemm = {file: [loop for loop in find_loops(file.resolve()) if loop.family == "GEMM"] for file in options.spills}
        verdicts = [report_spills(file, loops) for file, loops in gemm.items()]
        return 0 if all(verdicts) else 1

    builds = list(product(options.compiler, options.isa, options.type))
    builds = [(compiler, isa, kind) for compiler, isa, kind in builds if kind in TYPES[isa]]
    with ThreadPoolExecutor(workshop.jobs()) as pool:
        found = list(pool.map(lambda build: compile_loops(*build), builds))
    rows, verdicts = [], []
    for build, loops in zip(builds, found):
        if missing := set(options.family) - {loop.family for loop in loops}:
            sys.exit(f"{' '.join(build)}: found no {missing.pop()} loop")
        verdicts.append(report_spills(" ".join(build), [loop for loop in loops if loop.family in options.family]))
        for loop in main_loops(loops):
            if loop.family in options.family:
                cells, near = model(loop)
                sizes = [str(len(lines)) for lines in (loop.body, loop.multiplies, loop.spills)]
                rows.append([*build[:2], f"{loop.family} <{loop.name}>", *sizes, *cells])
                verdicts.append(near)
                if options.show:
                    print(*rows[-1][:3], *(re.sub(r"\n\t(.*) <.*", r"\n\t\1", f"\n\t{line}") for line in loop.body))
    with workshop.also_into_file("model.md", options.write):
        print("Modelled cycles of one pass / those of its multiplies alone, by llvm-mca 19. They are not times.")
        print_table(["Compiler", "Set", "Loop", "Instructions", "Multiplies", "Spills", *CORES], rows)
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
