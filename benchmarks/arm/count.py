"""Counts the AArch64 instructions that Lathe, ACL, LiteRT and ONNX Runtime execute on layers and on MobileNetV2, under
qemu. Exits with 1 if a target is missed or a result of Lathe's is wrong. A count is of one call on one thread, after
the first. It is not a time.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Optional

import workshop
from case_files import TypedNet
from cases import net_of
from count_report import Count, Race, Share, print_races, print_shares
from counting import Case
from fetch_peers import fetch_all
from lathe_counts import PROGRAMS, Run, count_lathe
from layers import BUILT_IN, Layer, read_layers
from peer_counts import count_peers

NETWORK = Layer("mobilenet_v2", "network", 224, 224, 3)
TRIVIAL = Layer("trivial", "conv", 1, 1, 16, out_c=16)  # What a call from Python costs.
SUBSET = {"mbv2_stem", "mbv2_expand_112", "mbv2_project_56", "rn50_1x1_14", "rn18_3x3_56", "mbv2_dw3_56"}
SUBSET |= {"mbv2_dw3s2_112", "effb0_dw5_14", "rn50_max3s2_112", "inc3_avg3_17", NETWORK.name}


def family(layer: Layer) -> str:
    return layer.op.split("_")[0]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev compare-arm count", description=__doc__)
    parser.add_argument("--all", action="store_true", help="every built-in layer, and not ten of them")
    parser.add_argument("--filter", type=lambda text: text.split(","), help="parts of names, among all the cases")
    workshop.add_list(parser, "--op", list(PROGRAMS))
    workshop.add_list(parser, "--type", workshop.TYPES)
    workshop.add_list(parser, "--isa", [*workshop.ARCHITECTURES, "sme2"], ["dotprod", "i8mm", "sme2"])
    parser.add_argument("--workloads", type=Path, help="a plain CSV file of layers, in place of the built-in cases")
    parser.add_argument("--full-sums", action="store_true", help="also count F16 with Lathe's default F32 sums")
    parser.add_argument("--profile", action="store_true", help="show where Lathe executes its instructions")
    parser.add_argument("--write", action="store_true", help="also put the tables into build/compare-arm/counts.md")
    parser.set_defaults(type=None)
    return parser.parse_args()


def select_layers(options: argparse.Namespace) -> list[Layer]:
    try:
        layers = read_layers(options.workloads) if options.workloads else [*read_layers(BUILT_IN), NETWORK]
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"cannot read {options.workloads} as a plain CSV file of layers: {error}")
    if not (options.all or options.filter or options.workloads):
        # An operator without a layer in the subset gives all of its own, if it is asked for by name.
        named = (
            set() if options.op == list(PROGRAMS) else set(options.op) - {family(x) for x in layers if x.name in SUBSET}
        )
        layers = [layer for layer in layers if layer.name in SUBSET or family(layer) in named]
    layers = [x for x in layers if family(x) in options.op and any(part in x.name for part in options.filter or [""])]
    return sorted(layers, key=lambda layer: list(PROGRAMS).index(family(layer)))


def applies(isa: str, kind: str, layer: Layer) -> bool:
    """Whether a set has instructions of its own for a case, and a peer can compute that."""
    if isa == "sme2":
        return layer.op == "conv" and kind != "QASYMM8"
    if isa == "i8mm":
        return layer.op in ("conv", "depthwise", "network") and kind.startswith("Q")
    return not (isa == "baseline" and kind == "F16") and not (layer.op == "instnorm" and kind.startswith("Q"))


def make_cases(options: argparse.Namespace, folder: Path) -> list[Case]:
    cases = []
    for layer in select_layers(options):
        kinds = options.type or [kind for kind in workshop.TYPES if kind != "QASYMM8" or layer == NETWORK]
        if kinds := [kind for kind in kinds if any(applies(isa, kind, layer) for isa in options.isa)]:
            try:
                net = net_of(layer)
            except ValueError as error:
                sys.exit(f"{layer.name}: {error}")
            cases += [Case(layer, kind, TypedNet(net, kind), Path(tempfile.mkdtemp(dir=folder))) for kind in kinds]
    return sorted(cases, key=lambda case: workshop.TYPES.index(case.type))


def usual_run(case: Case, isa: str) -> Run:
    """The peers sum F16 in F16."""
    return Run(case, isa, "half" if case.type == "F16" else "full")


def neon_runs(case: Case) -> list[Run]:
    return [usual_run(case, isa) for isa in ("dotprod", "i8mm") if applies(isa, case.type, case.layer)]


def compare(options: argparse.Namespace, folder: Path) -> bool:
    cases = make_cases(options, folder)
    pairs = [(case, isa) for isa, case in product(options.isa, cases) if applies(isa, case.type, case.layer)]
    if not pairs:
        sys.exit("no case matches. i8mm has 8-bit cases alone, sme2 convolutions alone, and baseline no F16")
    raced, on_sme2 = [pair for pair in pairs if pair[1] != "sme2"], [case for case, isa in pairs if isa == "sme2"]
    runs = [usual_run(*pair) for pair in pairs] + [run for case in on_sme2 for run in neon_runs(case)]
    runs += [Run(case, isa, "full") for case, isa in pairs if options.full_sums]

    versions = fetch_all()
    workshop.build("host", ["counter", "check-lathe"])
    with ThreadPoolExecutor(workshop.jobs()) as pool:
        peers = count_peers(raced, Case(TRIVIAL, "F32", TypedNet(net_of(TRIVIAL), "F32"), folder), versions, pool)
        lathe = count_lathe(list(dict.fromkeys(runs)), options.profile, pool)

    def ours(case: Case, isa: str) -> tuple[Count, Optional[Count]]:
        return lathe[usual_run(case, isa)], lathe.get(Run(case, isa, "full")) if case.type == "F16" else None

    races = [Race(isa, c.type, family(c.layer), c.layer.name, *ours(c, isa), peers[c, isa]) for c, isa in raced]
    shares = []
    for case in on_sme2:
        layer, neon = case.layer, min((lathe[run] for run in neon_runs(case)), key=lambda count: count.instructions)
        shares.append(Share(case.type, layer.name, (layer.kh, layer.kw), layer.c, neon, *ours(case, "sme2")))

    verdicts = [race.verdict for race in races] + [share.verdict for share in shares if share.limited]
    with workshop.also_into_file("counts.md", options.write):
        gcc = [
            f"{isa} by gcc {workshop.run(workshop.compiler(isa), '-dumpfullversion').strip()}" for isa in options.isa
        ]
        print(f"Executed instructions, not times. Lathe at -O2: {', '.join(gcc)}.")
        print(f"Peers: {', '.join(f'{peer} {version}' for peer, version in versions.items())}.")
        print_races(races, list(versions))
        print_shares(shares)
        print(f"\n{verdicts.count('')} of {len(verdicts)} targets are met")
        for (case, isa, sums), count in lathe.items():
            if count.fault:
                print(f"Lathe is WRONG on {case.layer.name} {case.type} {isa} with {sums} sums: {count.fault}")
    return not any(verdicts) and not any(count.fault for count in lathe.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if compare(parse_options(), Path(temporary)) else 1)
