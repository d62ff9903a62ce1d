"""Draws the ratios of the best peer's time to Lathe's as an SVG chart."""

from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from ratios import Group, make_parser, read_groups

COLOURS = {"NHWC": "#2a6fbb", "NCHW": "#e08a1e"}
TITLES = {
    "conv": "Convolution",
    "depthwise": "Depthwise",
    "maxpool": "Max pool",
    "avgpool": "Average pool",
    "instnorm": "Instance norm",
    "reduce": "Reduction",
}


def draw_type(axes: Axes, groups: list[Group], ops: list[str]) -> None:
    """A bar from 1 to each geometric mean, a line over the layers' range, and the mean in figures."""
    for group in groups:
        y = ops.index(group.op) + (-0.19 if group.layout == "NHWC" else 0.19)
        low, high = min(group.ratios.values()), max(group.ratios.values())
        label = group.layout if group.op == ops[0] else None
        axes.barh(y, group.mean - 1, left=1, height=0.34, color=COLOURS[group.layout], label=label)
        axes.plot([low, high], [y, y], color="#333333", linewidth=0.8)
        axes.annotate(f"{group.mean:.2f}", (max(high, 1), y), (3, 0), textcoords="offset points", va="center", size=8)
    axes.axvline(1, color="#333333", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.margins(x=0.2)
    axes.use_sticky_edges = False
    axes.tick_params(left=False)
    for side in ("top", "right", "left"):
        axes.spines[side].set_visible(False)


def draw(groups: list[Group], path: Path) -> None:
    groups = [group for group in groups if group.ratios]
    ops, types = list(dict.fromkeys(g.op for g in groups)), list(dict.fromkeys(g.type for g in groups))
    figure = Figure(figsize=(10, 1.5 + 0.55 * len(ops)), layout="constrained")
    (panels,) = figure.subplots(1, len(types), sharex=True, sharey=True, squeeze=False)
    for axes, kind in zip(panels, types):
        draw_type(axes, [group for group in groups if group.type == kind], ops)
        axes.set_title(kind)
    panels[0].set_yticks(range(len(ops)), [TITLES.get(op, op) for op in ops])
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    figure.supxlabel("Lathe's speed over the best peer's: geometric mean (bar) and range of the layers (line)", size=10)
    save(figure, path)


class NetworkRow(NamedTuple):
    network: str
    type: str
    threads: int
    microseconds: float
    best_peer: str
    peer_microseconds: float


def draw_networks(rows: list[NetworkRow], peers: list[str], path: Path) -> None:
    names, types = list(dict.fromkeys(row.network for row in rows)), list(dict.fromkeys(row.type for row in rows))
    counts = sorted({row.threads for row in rows})
    pitch = 0.76 / len(counts)
    figure = Figure(figsize=(10, 1.2 + 0.3 * max(2, len(counts)) * len(names)), layout="constrained")
    (panels,) = figure.subplots(1, len(types), sharex=True, sharey=True, squeeze=False)
    for axes, kind in zip(panels, types):
        for index, threads in enumerate(counts):
            label, colour = f"{threads} thread{'s' * (threads > 1)}", [*COLOURS.values(), f"C{index}"][min(index, 2)]
            some = [row for row in rows if (row.type, row.threads) == (kind, threads)]
            places = [names.index(row.network) + pitch * (index - (len(counts) - 1) / 2) for row in some]
            ratios = [row.peer_microseconds / row.microseconds for row in some]
            bars = axes.barh(places, ratios, pitch - 0.04, color=colour, label=label)
            axes.bar_label(bars, fmt="%.2f", padding=3, size=8)
        axes.axvline(1, color="#333333", linewidth=0.8)
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.margins(x=0.15)
        axes.tick_params(left=False)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.set_title(kind)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    rivals = f"the best of {', '.join(peers[:-1])} and {peers[-1]}" if len(peers) > 1 else f"{peers[0]}'s"
    figure.supxlabel(f"Lathe's speed over {rivals}", size=10)
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    """The same times give the same file, and its words stay text."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lathe"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("chart", type=Path, help="the file to write")
    arguments = parser.parse_args()
    draw(read_groups(arguments.device, arguments.lathe, arguments.peers), arguments.chart)
