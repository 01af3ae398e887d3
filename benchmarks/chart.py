"""Draws the chart in docs/performance.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.report import count

CHART = Path(__file__).parents[1] / "docs" / "speed-up.png"


def draw_speed_ups(sizes: Sequence[int], speed_ups: Mapping[str, Sequence[float]]) -> None:
    figure = Figure(figsize=(9.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for (name, ratios), marker in zip(speed_ups.items(), "osD^v<>*PX", strict=True):
        axes.loglog(sizes, ratios, marker=marker, markersize=4, label=name)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xticks(sizes, [count(size) for size in sizes])
    ticks = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
    axes.set_yticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.set(xlabel="int64 elements", ylabel="Speed-up over the fastest peer")
    figure.legend(loc="outside right center")
    figure.savefig(CHART, dpi=110)
