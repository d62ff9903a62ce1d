"""Counts ACL, LiteRT and ONNX Runtime, checks their results loosely, and keeps the counts in the user's cache."""

import sys
from collections import defaultdict
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import workshop
from count_report import Count
from counting import Call, Case, count_calls, digest, recall, remember
from fetch_peers import PYTHON
from workshop import CACHE, GUEST, HERE

# The code that decides a peer's count, besides the case.
CALLERS = {
    "ACL": ["count_acl.cpp", "acl_tensor.cpp"],
    "LiteRT": ["count_wheel.py", "case_files.py", "../peers/runtimes.py"],
    "ONNX Runtime": ["count_wheel.py", "case_files.py", "../peers/runtimes.py"],
}
# The root mean square of the error over that of the exact output, in a layer and in a network. The point is that the
# peer did the work: any other numbers would give 1 or more.
TOLERANCES = {"F32": (1e-3, 1e-3), "F16": (0.05, 0.1), "QASYMM8": (0.05, 0.25), "QASYMM8_SIGNED": (0.05, 0.25)}


class Attempt(NamedTuple):
    case: Case
    isa: str
    peer: str
    route: str = ""


def attempts_at(case: Case, isa: str) -> list[Attempt]:
    """count_acl.cpp describes ACL's routes."""
    layer, routes = case.layer, ["default"]
    if layer.op in ("conv", "network"):
        routes.append("direct")
    if layer.op == "conv" and not case.net.quantized and layer.stride == 1 and layer.kh * layer.kw > 1:
        # With BF16 instructions, fast math would round an F32 layer's operands.
        routes += ["fast math"] * (isa != "i8mm" or case.type == "F16")
    if layer.op in ("reduce_mean", "reduce_max") and layer.axes == "hw":
        routes.append("pool")
    wheels = ["LiteRT"] * (layer.op != "instnorm") + ["ONNX Runtime"] * (layer.op in ("conv", "depthwise", "network"))
    return [Attempt(case, isa, "ACL", route) for route in routes] + [Attempt(case, isa, peer) for peer in wheels]


def judge(attempt: Attempt, call: Call, output: Path, overhead: int = 0) -> Count:
    if call.refused:
        return Count(attempt.peer, attempt.route, 0, f"refused: {call.remark[-160:]}")
    net = attempt.case.net
    order = net.onnx_order if attempt.peer == "ONNX Runtime" else (0, 1, 2, 3)
    exact, coding = net.last.real.transpose(order).ravel().astype(np.float64), net.values[net.last]
    error = np.sqrt(np.mean((coding.real(np.fromfile(output, net.dtype)) - exact) ** 2))
    size = np.sqrt(np.mean(exact**2))
    allowed = TOLERANCES[attempt.case.type][len(net.steps) > 1] * size + net.quantized * coding.scale[0]
    fault = "" if error <= allowed else f"its result is off by {error / size:.1%}"
    return Count(attempt.peer, attempt.route, max(call.instructions - overhead, 1), fault)


def count_acl(attempt: Attempt) -> Count:
    output = attempt.case.folder / f"{attempt.isa}-{attempt.route}.out"
    command = [workshop.BUILD / "baseline/bin/count-acl", attempt.case.file, attempt.route, output]
    [call] = count_calls(attempt.isa, command)
    return judge(attempt, call, output)


def count_wheel(attempts: list[Attempt], trivial: Case) -> list[Count]:
    """All of one peer and one instruction set, as Python starts slowly. What `trivial` costs is taken off."""
    _, isa, peer, _ = attempts[0]
    name, models = "litert" if peer == "LiteRT" else "onnx", []
    for case in [trivial, *(attempt.case for attempt in attempts)]:
        net, model = case.net, case.folder / f"{isa}-{attempts[0].case.type}.{name}"
        model.write_bytes(net.as_tflite() if name == "litert" else net.as_onnx())
        x = net.values[net.first].values
        np.save(f"{model}.npy", x if name == "litert" else x.transpose(net.onnx_order).copy())
        models.append(model)
    environment = [f"PYTHONHOME={GUEST}/usr", f"PYTHONPATH={GUEST}/wheels:{HERE.parent}/peers", "PYTHONHASHSEED=0"]
    environment += [f"PYTHONPYCACHEPREFIX={GUEST}/bytecode", "OPENBLAS_NUM_THREADS=1", "ORT_DISABLE_TELEMETRY=1"]
    command = [GUEST / f"usr/bin/python{PYTHON}", "-S", HERE / "count_wheel.py", name, *models]
    idle, *calls = count_calls(isa, command, environment)
    outputs = [Path(f"{model}.out") for model in models[1:]]
    return [judge(attempt, call, output, idle.instructions) for attempt, call, output in zip(attempts, calls, outputs)]


def count_peers(
    runs: list[tuple[Case, str]], trivial: Case, versions: dict[str, str], pool: Executor
) -> dict[tuple[Case, str], list[Count]]:
    code = {peer: digest(*((HERE / name).read_text().split() for name in names)) for peer, names in CALLERS.items()}
    files = {}
    for case, isa in runs:
        for attempt in attempts_at(case, isa):
            key = digest(
                case.contents, workshop.QEMU_CPUS[isa], *attempt[2:], versions[attempt.peer], code[attempt.peer]
            )
            files[attempt] = CACHE / "counts" / f"{key}.json"
    counts = {attempt: count for attempt, file in files.items() if (count := recall(file))}

    batches: dict[object, list[Attempt]] = defaultdict(list)
    for attempt in files:
        if attempt not in counts:
            batches[attempt if attempt.peer == "ACL" else (attempt.peer, attempt.isa, attempt.case.type)].append(
                attempt
            )

    def count_batch(batch: list[Attempt]) -> None:
        found = [count_acl(batch[0])] if batch[0].peer == "ACL" else count_wheel(batch, trivial)
        for attempt, count in zip(batch, found):
            counts[attempt] = remember(files[attempt], count)

    if batches:
        print(f"counting {len(files) - len(counts)} calls of the peers, once", file=sys.stderr)
        workshop.build("baseline", ["count-acl"])
        list(pool.map(count_batch, sorted(batches.values(), key=len, reverse=True)))
    return {run: [counts[attempt] for attempt in attempts_at(*run)] for run in runs}
