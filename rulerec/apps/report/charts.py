"""Axes and lines, as percentages of the plot so that a chart fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def over(cls, values: Sequence[float], least_step: float = 1e-6) -> Self:
        """About four round steps that cover the values."""
        low = min(values)
        high = max(values)
        rough = max((high - low or abs(high)) / 4, least_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first = math.floor(low / step)
        return cls([round(n * step, 9) for n in range(first, max(math.ceil(high / step), first + 1) + 1)])

    def at(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


class Line(NamedTuple):
    name: str
    style: int
    """The number of its colour and its dashes."""
    points: Points


class Chart(NamedTuple):
    title: str
    x: Axis
    y: Axis
    lines: list[Line]


def training_charts(curves: list[dict[str, Any]]) -> list[Chart]:
    """Validation NDCG and training loss by epoch. A run has the same style in both."""
    series = {
        "Validation NDCG@10": [curve["validation"] for curve in curves],
        "Training loss": [[*enumerate(curve["losses"], 1)] for curve in curves],
    }
    charts = []
    for title, runs in series.items():
        finite = ([(x, y) for x, y in points if math.isfinite(y)] for points in runs)
        if lines := [Line(curves[run]["name"], run, points) for run, points in enumerate(finite) if points]:
            xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
            charts.append(Chart(title, Axis.over([0, *xs], least_step=1), Axis.over(ys), lines))
    return charts
