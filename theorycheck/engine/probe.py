"""Evaluating a claim at a case, in floats: the tolerance, the score, and the tally of a run."""

import math
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, shown
from theorycheck.engine.reading import UNMET, NotFinite, Reading, entry_scores, read
from theorycheck.engine.relations import Chance, Relation, Unmet, aligned, relations_of
from theorycheck.errors import Inaccurate, InputError
from theorycheck.kernels.moves import BOX
from theorycheck.mdp.checks import Array
from theorycheck.spaces.domain import Point

_ACCURACY = {"exact": 1e-9, "conic": 1e-6}
_DOMAIN_ERRORS = ("math domain error", "expected a nonnegative", "expected a positive")  # from math
_ENGINE = str(Path(__file__).parent)


UNDECIDED = Reading(2 * UNMET)


class Mistake(Exception):
    """The claim's own code raised, or returned something that is no finite relation."""

    def __init__(self, message: str, point: Point) -> None:
        super().__init__(message)
        self.point = point


class Spent(Exception):
    """The budget is used up."""


def blame(error: BaseException, claim: Claim, what: str = "") -> str:
    """An error's message, or ``what``, with the last line of the claim's file that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == claim.code.co_filename]
    frames = [frame for frame in frames if not frame.filename.startswith(_ENGINE)]
    ours = isinstance(error, InputError | Inaccurate)
    what = what or (str(error) if ours else f"{type(error).__name__}: {error}")
    if not frames:
        return f"{claim.location}: {what}"
    last = frames[-1]
    return f"{shown(last.filename)}:{last.lineno}: {what}" + (f" (in `{last.line}`)" if last.line else "")


class Probe:
    """Reads a claim at any case.

    A gap counts once it exceeds a relative 10⁻⁹ of the sides plus a floor, which follows the size that
    values can have, and the conditioning of a linear solve, at the case's horizon. While a claim's sides
    have only ever been tiny, ``zoom`` lowers the floor with them; only exact arithmetic can then confirm
    what it finds.
    """

    def __init__(self, claim: Claim) -> None:
        self.claim, self.function, self.relative = claim, claim.__wrapped__, _ACCURACY[claim.oracle]
        tables = [block for block in claim.domain.blocks if block.kind == BOX and block.axes]
        self.unit = max([1.0, *(max(-block.lo, block.hi) for block in tables)])
        self.discounted = claim.domain.has_gamma
        self.probabilistic = False
        self.trial_seed = 0
        self.zoom = 1.0
        self.excused: Callable[[Point], bool] = lambda _: False  # whether a NaN there is only rounding
        self.draws = 0  # how many runs of trials have used their generator
        self.focus: float | None = None
        self.before_call: Callable[[Point], None] = lambda _: None  # told of each case that the claim runs on

    def floor(self, point: Point) -> float:
        h = 1 / (1 - point.x.item(0)) if self.discounted else point.layout.sizes.get("H", 1)
        return self.zoom * self.unit * h * (self.relative + 1e-14 * h)

    def check_repeatable(self, point: Point) -> None:
        """A claim that draws its own random numbers could be neither searched nor replayed."""
        first, second = self.read(point).gap, self.read(point).gap
        if not self.probabilistic and first != second and abs(first - second) > self.floor(point):
            why = "it gives different sides on the same case; state a random claim with tc.whp"
            raise Mistake(f"{self.claim.location}: {why}", point)

    def plainly_fails(self, point: Point) -> bool:
        """Whether a case fails at the ordinary tolerance, with no zoom."""
        zoom, self.zoom = self.zoom, 1.0
        try:
            return self.read(point).score > 0
        finally:
            self.zoom = zoom

    def read(self, point: Point) -> Reading:
        self.before_call(point)
        try:
            returned = self.function(**point.inputs())
            if type(returned) is Chance:
                self.probabilistic = True
                return self._read_chance(returned, self.floor(point))
            return read(relations_of(returned), self.relative, self.floor(point), self.focus)
        except Unmet as unmet:
            return Reading(UNMET - unmet.distance)
        except Inaccurate:
            return UNDECIDED
        except (Exception, SystemExit) as error:
            numeric = isinstance(error, NotFinite | OverflowError) or str(error).startswith(_DOMAIN_ERRORS)
            if numeric and self.excused(point):
                return Reading(UNMET - 1)
            raise Mistake(blame(error, self.claim), point) from error

    def worst(self, point: Point) -> tuple[int, Relation, tuple[int, ...]] | None:
        """The relation nearest to failing at a case: its position, itself, and its worst entry."""
        returned = self.function(**point.inputs())
        ranked = []
        for i, relation in enumerate([] if type(returned) is Chance else relations_of(returned)):
            scores = entry_scores(relation, self.relative, self.floor(point))
            if scores.size:
                entry = tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))
                reading = read([relation], self.relative, self.floor(point))
                ranked.append(
                    (
                        (
                            reading.score > 0,
                            relation.sign != "==",
                            reading.informative,
                            reading.ratio,
                            reading.score,
                        ),
                        (i, relation, entry),
                    )
                )
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def sides(self, point: Point) -> tuple[float, float] | None:
        """The smaller and the larger side at a case's worst entry, if that belongs to an inequality."""
        worst = self.worst(point)
        if worst is None or worst[1].sign == "==":
            return None
        small, large = aligned(*worst[1].ordered())
        return float(small[worst[2]]), float(large[worst[2]])

    def trials(self, chance: Chance, floor: float, rng: np.random.Generator, n: int) -> tuple[Array, Reading]:
        """The scores of ``n`` independent trials, and whether and how any of them was informative."""
        before = _position(rng)
        try:
            if not chance.batched:
                runs = [relations_of(chance.trial(rng)) for _ in range(n)]
                readings = [read(relations, self.relative, floor) for relations in runs]
                told = [reading for reading in readings if reading.informative] or readings
                return np.array([reading.score for reading in readings]), told[0]
            relations = relations_of(chance.trial(rng, n))
        except Unmet:
            raise InputError(
                "assume belongs before the trial: inside it, it would change the probability"
            ) from None
        finally:
            self.draws += _position(rng) != before
        reading, scores = read(relations, self.relative, floor), np.full(n, -1.0)
        for relation in relations:
            entries = entry_scores(relation, self.relative, floor)
            if entries.shape[:1] != (n,):
                raise InputError(
                    f"a batch of {n} trials needs sides with a first axis of {n}, not {entries.shape}"
                )
            scores = np.maximum(scores, entries.reshape(n, -1).max(axis=1, initial=-1))
        return scores, reading

    def _read_chance(self, chance: Chance, floor: float) -> Reading:
        """A rough look, on trials shared by neighbouring cases. It only steers: a test decides."""
        n = int(min(max(2 / chance.delta, 32), 200))
        scores, told = self.trials(chance, floor, np.random.default_rng(self.trial_seed), n)
        if not told.informative:
            return told
        excess = float(np.mean(scores > 0)) - chance.delta - 2 * math.sqrt(chance.delta / n)
        nearness = (float(np.sort(scores)[-max(n // 8, 1) :].mean()) - 1) / (4 * n)
        score = min(excess, 0.5) + nearness
        return Reading(score, score, informative=True, kinds=told.kinds, lead=(score, score, 0))


@dataclass
class Tally:
    """A probe under a budget, with the counts that a verdict rests on."""

    probe: Probe
    most: float = math.inf
    deadline: float = math.inf
    cases: int = 0
    informative: int = 0
    unmet: int = 0
    undecided: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    gap: float = -math.inf
    ratio: float = -math.inf
    size: float = 0.0
    tightest: Point | None = None
    shown: list[Point] = field(default_factory=list)
    """Cases with a ratio, spread evenly over the run: every ``stride``-th, and never more than 64."""
    stride: int = 8
    faint: dict[int, Point] = field(default_factory=dict)
    """Cases that fail by less than the tolerance: one for every three orders of magnitude of the gap."""

    def rescale(self) -> None:
        """Let the tolerance follow the sides, if they have only ever been tiny."""
        self.probe.zoom = share if 0 < (share := self.size / self.probe.unit) < 1e-4 else 1.0

    def read(self, point: Point) -> Reading:
        if self.cases >= self.most or time.perf_counter() > self.deadline:
            raise Spent
        self.cases += 1
        reading = self.probe.read(point)
        if reading.faint:
            self.faint[int(math.log10(reading.faint) // 3)] = point
        if reading.informative:
            self.informative += 1
            if reading.size > self.size:
                self.size = reading.size
            if reading.score <= 0:  # a violation counts only once it is confirmed
                if reading.ratio > self.ratio or (self.ratio == -math.inf and reading.gap > self.gap):
                    self.ratio, self.tightest = reading.ratio, point
                if self.informative % self.stride == 0 and reading.ratio > 0:
                    self.shown.append(point)
                    if len(self.shown) > 64:
                        self.shown, self.stride = self.shown[1::2], 2 * self.stride
                if reading.gap > self.gap:
                    self.gap = reading.gap
        elif reading is UNDECIDED:
            self.undecided += 1
        elif reading.score <= UNMET:
            self.unmet += 1
        if reading.kinds:
            for kind, met in reading.kinds.items():
                self.kinds[kind] += met
        return reading


def _position(rng: Any) -> tuple[Any, int]:
    return rng.bit_generator.state, rng.bit_generator.seed_seq.n_children_spawned
