"""Plots as inline SVG that follows the page's colours.

A full report has over a hundred, counting the lessons' frames: too many for matplotlib on every run.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from theorycheck.engine.rates import Exponent, Plot, Series
from theorycheck.report.wording import theory

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 270, 60, 424, 10, 226
_MARKERS = (
    "m-3.5,0a3.5,3.5 0 1 0 7,0a3.5,3.5 0 1 0-7,0",
    "m-3,-3h6v6h-6z",
    "m0,-4.5l4.5,8h-9z",
    "m0,-4.5l4.5,4.5l-4.5,4.5l-4.5,-4.5z",
    "m0,4.5l4.5,-8h-9z",
)
_COLOURS = 8
_LIFT = 8  # pixels; a predicted slope has no height of its own, and would hide under a fit or a floor
_POWERS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class _Axis:
    """From data between ``lo`` and ``hi`` (their logarithms, if ``log``) to pixels."""

    lo: float
    hi: float
    log: bool
    start: int
    end: int

    @classmethod
    def around(cls, values: Sequence[float], log: bool, start: int, end: int) -> "_Axis":
        seen = [math.log10(v) if log else v for v in values if v > 0 or not log] or [0.0]
        lo, hi = min(seen), max(seen)
        room = 0.04 * (hi - lo) if hi - lo > 1e-9 * max(abs(lo), abs(hi), 1e-200) else max(abs(lo) / 10, 0.5)
        return cls(lo - room, hi + room, log, start, end)

    def __call__(self, value: float) -> float:
        at = value if not self.log else math.log10(value) if value > 0 else self.lo
        return round(
            self.start + (self.end - self.start) * min(max((at - self.lo) / (self.hi - self.lo), 0), 1), 1
        )

    def ticks(self) -> list[tuple[float, str]]:
        if self.log and self.hi - self.lo > 0.8:
            stride = math.ceil((self.hi - self.lo) / 6)
            heads = (1, 2, 5) if self.hi - self.lo < 2.2 else (1,)
            powers = (p for p in range(math.floor(self.lo), min(math.ceil(self.hi), 308)) if p % stride == 0)
            values = [h * 10.0**p for p in powers for h in heads if self.lo <= p + math.log10(h) <= self.hi]
        else:
            lo, hi = (10**self.lo, 10**self.hi) if self.log else (self.lo, self.hi)
            unit = 10 ** math.floor(math.log10((hi - lo) / 6))
            step = next(head * unit for head in (1, 2, 5, 10) if (hi - lo) / (head * unit) <= 6.01)
            values = [i * step for i in range(math.ceil(lo / step), math.floor(hi / step) + 1)]
        return [(self(value), _tick(value)) for value in values]


def chart(
    plot: Plot, exponents: Sequence[Exponent] = (), peers: Sequence[Plot] = (), caption: str = ""
) -> Markup:
    """A figure with its legend. Points whose slope is one of ``exponents`` get their fit and the theory's.

    The axes also make room for the ``peers``, so that they stay still while a slider moves.
    """
    curves = [(s, _visible(plot, s)) for s in plot.series]
    every = [point for other in (plot, *peers) for s in other.series for point in _visible(plot, s)]
    xs, ys = [point[0] for point in every], [point[1] for point in every]
    # An end far from its point is one that the data do not bound: it must not set the scale.
    reach = 2 * (max(ys) - min(ys)) or abs(ys[0]) if ys else 0
    for _, y, *ends in every:
        ys += [end for end in ends if (y / 10 <= end <= y * 10 if plot.log_y else abs(end - y) <= reach)]
    X, Y = _Axis.around(xs, plot.log_x, _LEFT, _RIGHT), _Axis.around(ys, plot.log_y, _BOTTOM, _TOP)
    drawn, guides, legend = list(_frame(plot, X, Y)), [], []
    for i, (series, points) in enumerate(curves):
        marker, colour, label = _MARKERS[i % len(_MARKERS)], f"s{i % _COLOURS}", series.label
        if series.style == "points":
            bars = "".join(f"M{X(x)},{Y(ends[0])}V{Y(ends[1])}" for x, _, *ends in points if ends)
            marks = "".join(f"M{X(x)},{Y(y)}{marker}" for x, y, *_ in points)
            body, key = f'<path class="bars" d="{bars}"/><path class="marks" d="{marks}"/>', f"M11,6{marker}"
            if plot.log_x and plot.log_y and (exponent := _fitted(points, exponents)):
                body += _slope("fit", points, exponent.estimate, X, Y)
                guides.append(
                    f'<g class="{colour}">{_slope("theory", points, exponent.theory, X, Y, _LIFT)}</g>'
                )
                label += f": slope {exponent.estimate:.2f}, theory {theory(exponent)} (dotted)"
        else:
            course = " ".join(f"{X(x)},{Y(y)}" for x, y, *_ in points)
            body, key = f'<polyline class="{series.style}" points="{course}"/>', "M0,6H22"
        shape = "marks" if series.style == "points" else series.style
        drawn.append(f'<g class="{colour}">{body}</g>')
        swatch = f'<svg class="{colour}" width="22" height="12" aria-hidden="true">'
        legend.append(f'<li>{swatch}<path class="{shape}" d="{key}"/></svg>{escape(label)}</li>')
    return Markup(
        f'<figure class="chart"><figcaption>{escape(caption or plot.title)}</figcaption>'
        f'<svg role="img" aria-label="{escape(plot.y_label)} against {escape(plot.x_label)}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}">{"".join(drawn + guides)}</svg><ul>{"".join(legend)}</ul></figure>'
    )


def _visible(plot: Plot, series: Series) -> list[tuple[float, ...]]:
    """The points (x, y, and perhaps two ends) that the axes can show. A long curve is thinned."""
    ends = () if series.low is None or series.high is None else (series.low, series.high)
    points = [
        point
        for point in zip(series.x, series.y, *ends, strict=True)
        if (point[0] > 0 or not plot.log_x) and (point[1] > 0 or not plot.log_y)
    ]
    return points[: -1 : len(points) // 400 + 1] + points[-1:]


def _frame(plot: Plot, X: _Axis, Y: _Axis) -> Iterator[str]:
    across, up = X.ticks(), Y.ticks()
    grid = [f"M{x},{_TOP}V{_BOTTOM}" for x, _ in across] + [f"M{_LEFT},{y}H{_RIGHT}" for y, _ in up]
    yield f'<path class="grid" d="{"".join(grid)}"/>'
    yield f'<path class="axes" d="M{_LEFT},{_TOP}V{_BOTTOM}H{_RIGHT}"/>'
    yield from (f'<text x="{x}" y="{_BOTTOM + 16}">{text}</text>' for x, text in across)
    yield from (f'<text class="end" x="{_LEFT - 6}" y="{y + 4:.0f}">{text}</text>' for y, text in up)
    yield f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 6}">{escape(plot.x_label)}</text>'
    yield f'<text transform="translate(12,{(_TOP + _BOTTOM) // 2})rotate(-90)">{escape(plot.y_label)}</text>'


def _fitted(points: Sequence[tuple[float, ...]], exponents: Sequence[Exponent]) -> Exponent | None:
    """The exponent that was fitted to these points, recognised by its value."""
    x, y = ([math.log(point[i]) for point in points] for i in (0, 1))
    if len(set(x)) < 2:
        return None
    slope = statistics.linear_regression(x, y).slope
    return next((e for e in exponents if math.isclose(e.estimate, slope, rel_tol=1e-9)), None)


def _slope(
    kind: str, points: Sequence[tuple[float, ...]], slope: float, X: _Axis, Y: _Axis, lift: int = 0
) -> str:
    """A line ``lift`` pixels above the points' centre, cut where it leaves the frame."""
    x, y = ([math.log10(point[i]) for point in points] for i in (0, 1))
    x0, y0 = statistics.fmean(x), statistics.fmean(y) + lift * (Y.hi - Y.lo) / (_BOTTOM - _TOP)
    lo, hi = sorted(x0 + (edge - y0) / slope for edge in (Y.lo, Y.hi)) if slope else (X.lo, X.hi)
    ends = (f"{X(10**at)},{Y(10 ** (y0 + slope * (at - x0)))}" for at in (max(lo, min(x)), min(hi, max(x))))
    return f'<path class="{kind}" d="M{"L".join(ends)}"/>'


def _tick(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:.6g}".replace("-", "−")
    head, power = f"{value:.3e}".split("e")
    return (
        f"{float(head):g}·".replace("-", "−").removeprefix("1·") + "10" + str(int(power)).translate(_POWERS)
    )
