"""A chain at one case, as plain data for a reader. A *run* is its lines under one set of assumptions."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from theorycheck.engine.claims import claim
from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import Relation
from theorycheck.spaces.library import fixed
from theorycheck.validation import Array

if TYPE_CHECKING:
    from theorycheck.engine.lessons import Line, Symbol

Entry = tuple[int, ...]

_MOST_SHOWN = 24  # numbers in a symbol's table: nobody checks a line by hand against more
_ROUNDING = 1e-9


def slack(before: Any, sign: str, after: Any, floor: float = 0.0) -> Array:
    """What a step gives away at each entry. It is negative where the step fails, and 0 within rounding."""
    before, after = np.asarray(before, dtype=float), np.asarray(after, dtype=float)
    gap = {"<=": after - before, ">=": before - after}.get(sign, -abs(after - before))
    return np.where(np.isclose(before, after, rtol=_ROUNDING, atol=floor), 0.0, gap)


def worked_runs(versions: Sequence[Sequence["Line"]], inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each version of the lines. Every entry is checked, and one is shown: the same in all, if possible."""
    runs = [_Run(lines, inputs) if lines else None for lines in versions]
    entry = _most_telling([run for run in runs if run]) if any(runs) else ()
    return [run.shown(entry) if run else {"lines": [], "entry": [], "broken": None} for run in runs]


class _Run:
    """``failures`` has the worst entry of each step that fails, by the step's number."""

    def __init__(self, lines: Sequence["Line"], inputs: Mapping[str, Any]) -> None:
        self.lines = lines
        self.values = np.array(np.broadcast_arrays(*(line.value for line in lines)), dtype=float)
        self.shape = self.values.shape[1:]
        self.slacks, self.failures = [np.zeros(self.shape)], dict[int, Entry]()
        for i, (before, after) in enumerate(itertools.pairwise(self.values), 1):
            self.slacks.append(slack(before, lines[i].sign, after, _ROUNDING))
            if (worst := _failure(inputs, Relation(before, lines[i].sign, after))) is not None:
                self.failures[i] = worst
        self.broken = min(self.failures, default=None)

    def shown(self, wish: Entry) -> dict[str, Any]:
        entry = self._entry(wish)
        symbols = {symbol.name: symbol for line in self.lines for symbol in line.symbols}
        # Those that are given come first, the smallest first. The others already follow their parts.
        ordered = sorted(symbols.values(), key=lambda x: math.inf if x.definition else len(x.indices))
        return {
            "lines": [self._line(i, entry) for i in range(len(self.lines))],
            "entry": list(map(int, entry)),
            "indices": list(self.lines[0].indices),
            "symbols": list(map(_symbol, ordered)),
            "broken": self.broken,
        }

    def _entry(self, wish: Entry) -> Entry:
        """The entry wished for, unless this run lacks it or does not show its first break there."""
        if len(wish) != len(self.shape) or any(k >= n for k, n in zip(wish, self.shape, strict=True)):
            return _most_telling([self])
        return self._failing(self.broken, wish) if self.broken else wish

    def _failing(self, step: int, wish: Entry) -> Entry:
        return wish if self.slacks[step][wish] < 0 else self.failures[step]

    def _line(self, i: int, entry: Entry) -> dict[str, Any]:
        line = self.lines[i]
        found: dict[str, Any] = {"sign": line.sign, "formula": line.formula, "why": line.why}
        found |= {"value": float(self.values[i][entry]), "slack": float(self.slacks[i][entry])}
        found["holds"] = i not in self.failures
        if i in self.failures:
            at = self._failing(i, entry)
            found["failure"] = {
                "entry": list(map(int, at)),
                "sides": [float(self.values[i - 1][at]), float(self.values[i][at])],
                "cause": line.cause(at) if line.cause else "",
            }
        return found


def _most_telling(runs: Sequence[_Run]) -> Entry:
    """Of the entries at which the most runs show their first break, that with the largest first line."""
    first = runs[0]
    breaks = np.zeros(first.shape, dtype=int)
    for run in runs:
        if run.broken and run.shape == first.shape:
            breaks += run.slacks[run.broken] < 0
    best = np.where(breaks == breaks.max(), first.values[0], -np.inf).argmax()
    return tuple(map(int, np.unravel_index(best, first.shape)))


def _failure(inputs: Mapping[str, Any], step: Relation) -> Entry | None:
    """The worst entry of a step that fails on a case, by the engine's tolerance for that case."""
    on_case = claim(**{name: fixed(value) for name, value in inputs.items()})(lambda **_: step)
    probe, point = Probe(on_case), on_case.domain.point(inputs)
    worst = probe.worst(point)
    return tuple(worst[2] or ()) if worst and probe.read(point).score > 0 else None


def _symbol(symbol: "Symbol") -> dict[str, Any]:
    value = np.asarray(symbol.value, dtype=float)
    shown = value.tolist() if value.size <= _MOST_SHOWN else None
    return {**vars(symbol), "indices": list(symbol.indices), "value": shown}
