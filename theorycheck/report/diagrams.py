"""The small models of a case as state diagrams, in SVG. Points are complex numbers."""

import cmath
import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from markupsafe import Markup

from theorycheck.engine.cases import Case
from theorycheck.report.parts import parts
from theorycheck.report.sheets import ranges, stages

MOST_STATES, MOST_LABELS, MOST_STEPS = 5, 18, 3
"""Beyond these a picture is harder to read than the table beside it."""

_CROWDED = 12  # labels, above which each of two actions gets a picture of its own
_SPREADS = (1, 1.2, 1.4, 1.6, 1.8, 2)  # of the states, tried in turn until no two labels overlap
_RADIUS, _LINE, _LETTER, _EM = 16, 14, 6.6, 13
Arrows = dict[tuple[int, int], list[str]]
Box = tuple[complex, complex]
"""A middle, and the way from there to a corner."""


def diagrams(case: Case) -> Iterator[tuple[str, Markup]]:
    """A name and a picture for each model that is small enough, and for each step of one that changes."""
    for name, model in parts(case).models:
        steps = stages(model)
        if len(steps) > MOST_STEPS or len(steps[0][1]) > MOST_STATES:
            continue
        drawn = [_arrows(P, r, model.get("allowed")) for P, r in steps]
        most = max(sum(map(len, arrows.values())) for arrows in drawn)
        P, r = steps[0]
        if len(steps) == 1 and len(r[0]) == 2 and _CROWDED < most <= MOST_LABELS and "allowed" not in model:
            for a in range(2):
                only = [[b == a for b in range(2)]] * len(r)
                yield f"{name}, action {a}", _picture(len(r), _arrows(P, r, only))
        elif most <= MOST_LABELS:
            for t, arrows in enumerate(drawn):
                yield f"{name}, step {t}" if len(steps) > 1 else name, _picture(len(r), arrows)


def _arrows(P: Sequence[Any], r: Sequence[Any], allowed: Sequence[Any] | None) -> Arrows:
    """One arrow for each pair of states. Actions with the same probability and reward share a label."""
    found: dict[tuple[int, int], dict[str, list[int]]] = {}
    for s, rows in enumerate(P):
        for a, row in enumerate(rows):
            reward = _short(r[s][a])
            signed = reward if reward.startswith("-") else f"+{reward}"
            paid = "" if reward == "0" else f" {signed}"
            for successor, p in enumerate(map(_short, row)):
                if p != "0" and (allowed is None or allowed[s][a]):
                    label = paid if p == "1" else f" ({p}){paid}"
                    found.setdefault((s, successor), {}).setdefault(label, []).append(a)
    return {
        pair: ["a" + ",a".join(ranges(acts)) + label for label, acts in labels.items()]
        for pair, labels in found.items()
    }


def _short(text: str) -> str:
    """A stored number, written anew: a short fraction or decimal as it is, and any other to three digits."""
    if "/" not in text and float(short := f"{float(text) + 0.0:.3g}") == float(text):
        return short
    value = Fraction(text) if "/" in text else Fraction(float(text))
    return str(value) if len(str(value)) <= 7 else f"{float(value):#.3g}"


def _picture(S: int, arrows: Arrows) -> Markup:
    for spread in _SPREADS:
        picture, boxes = _drawn(S, arrows, spread)
        if not any(itertools.starmap(_overlap, itertools.combinations(boxes, 2))):
            break
    return picture


def _overlap(one: Box, other: Box) -> bool:
    apart, reach = one[0] - other[0], one[1] + other[1]
    return abs(apart.real) < reach.real and abs(apart.imag) < reach.imag


def _drawn(S: int, arrows: Arrows, spread: float) -> tuple[Markup, list[Box]]:
    """A picture, and where its labels are."""
    outward = [-cmath.exp(2j * math.pi * s / S) for s in range(S)] if S > 1 else [1 + 0j]
    centres = [(0, 0, 70, 100, 135, 160)[S] * spread * direction for direction in outward]
    shapes, labels, boxes = [], [], []
    corners = [c + _RADIUS * corner for c in centres for corner in (1 + 1j, -1 - 1j)]
    for (s, successor), lines in arrows.items():
        a, b = centres[s], centres[successor]
        if s == successor:
            side = outward[s]
            start, end = (a + _RADIUS * side * cmath.exp(turn) for turn in (-0.55j, 0.55j))
            first, last = (a + 58 * side * cmath.exp(turn) for turn in (-0.6j, 0.6j))
            anchor = a + 46 * side
        else:
            crossing = (successor - s) % S not in (1, S - 1)
            side, bend = -1j * (b - a) / abs(b - a), 26 if (successor, s) in arrows else 0.0
            if S > 2 and not crossing:  # labels inside the ring would run into each other
                is_inner = (side / (a + b)).real < 0
                if is_inner and bend:
                    side, bend = 0j, 0  # straight, with its label on it
                else:
                    side, bend = _unit(a + b), 2.4 * bend
            first, last = (a + share * (b - a) + bend * side for share in (0.3, 0.7))
            start, end = a + _RADIUS * _unit(first - a), b + _RADIUS * _unit(last - b)
            # A chord's label stays clear of the middle.
            anchor = a + (0.3 if crossing else 0.5) * (b - a) + (0.8 * bend + 3) * side
        back = _unit(last - end)
        head = " ".join(_at(end + 9 * back * cmath.exp(turn)) for turn in (0.35j, -0.35j))
        shapes.append(f'<path d="M{_at(start)}C{_at(first)} {_at(last)} {_at(end + 4 * back)}"/>')
        shapes.append(f'<polygon points="{_at(end)} {head}"/>')
        half = complex(_LETTER * max(map(len, lines)), _LINE * len(lines)) / 2
        middle = anchor + complex(half.real * _lean(side.real), half.imag * _lean(side.imag))
        boxes.append((middle, half))
        if side == 0:
            labels.append(_blank(middle, half))
        corners += [middle - half, middle + half, anchor + 14 + 14j, anchor - 14 - 14j]
        labels += [_text(middle + 1j * ((i + 0.5) * _LINE - half.imag), line) for i, line in enumerate(lines)]
    for s, c in enumerate(centres):
        shapes.append(f'<circle cx="{c.real:.0f}" cy="{c.imag:.0f}" r="{_RADIUS}"/>')
        labels.append(_text(c, str(s), ' class="state"'))
    (left, *_, right), (top, *_, bottom) = sorted(c.real for c in corners), sorted(c.imag for c in corners)
    width, height = right - left + 8, bottom - top + 8
    picture = Markup(
        f'<svg class="diagram" role="img" aria-label="State diagram; the table gives its numbers" '
        f'width="{width / _EM:.1f}em" viewBox="{left - 4:.0f} {top - 4:.0f} {width:.0f} {height:.0f}">'
        f"{''.join(shapes)}{''.join(labels)}</svg>"
    )
    return picture, boxes


def _blank(middle: complex, half: complex) -> str:
    """Hides the part of an arrow that lies under its label."""
    corner = middle - half
    size = f'width="{2 * half.real:.0f}" height="{2 * half.imag:.0f}"'
    return f'<rect x="{corner.real:.0f}" y="{corner.imag:.0f}" {size} style="fill:var(--paper)"/>'


def _lean(component: float) -> float:
    return max(-1, min(1, 2.5 * component))


def _unit(z: complex) -> complex:
    return z / abs(z)


def _at(z: complex) -> str:
    return f"{z.real:.0f},{z.imag:.0f}"


def _text(z: complex, text: str, attributes: str = "") -> str:
    return f'<text x="{z.real:.0f}" y="{z.imag + 4:.0f}"{attributes}>{text}</text>'
