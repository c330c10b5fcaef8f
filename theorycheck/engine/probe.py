"""Evaluating a claim at a case, in floats."""

import contextlib
import math
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, shown
from theorycheck.engine.reading import UNMET, NotFinite, Reading, entry_scores, read
from theorycheck.engine.relations import (
    SIDES_OWN_DIGITS,
    Chance,
    Relation,
    Unmet,
    aligned,
    all_of,
    evaluation,
    relations_of,
)
from theorycheck.errors import Inaccurate, InputError, NotExact
from theorycheck.kernels.moves import BOX
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array

_ACCURACY = {"exact": 1e-9, "conic": 1e-6}
_DOMAIN_ERRORS = ("math domain error", "expected a nonnegative", "expected a positive")  # from math
_ENGINE = str(Path(__file__).parent)
_ASSUMED = 1e-14  # how far an assumption may miss in floats, as a share of the size that values can have
_NO_FLOOR = 1e-300  # a score divides by the floor

UNDECIDED = Reading(2 * UNMET)
"""A solver could not vouch for its answer."""

EXCUSED = Reading(UNMET - 1)
"""Floats could not compute a case that is in order exactly."""

_HIDDEN = Reading(1.0, math.inf, informative=True, lead=(1.0, math.inf, 0.0))  # or one that fails exactly


class Mistake(Exception):
    """The claim's own code raised, or returned something that is no finite relation."""

    def __init__(self, message: str, point: Point) -> None:
        super().__init__(message)
        self.point = point


class Spent(Exception):
    """The budget is used up."""


def blame(error: BaseException, claim: Claim, what: str = "") -> str:
    """An error's message, or ``what``, with the last line of the claim or a constructor that it passed."""
    files = {claim.code.co_filename, *claim.domain.files}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    frames = [frame for frame in frames if not frame.filename.startswith(_ENGINE)]
    ours = isinstance(error, InputError | Inaccurate)
    what = what or (str(error) if ours else f"{type(error).__name__}: {error}")
    if not frames:
        return f"{claim.location}: {what}"
    last = frames[-1]
    return f"{shown(last.filename)}:{last.lineno}: {what}" + (f" (in `{last.line}`)" if last.line else "")


class Probe:
    """Reads a claim at any case.

    A failure is nominated once its gap exceeds a relative 10⁻⁹ of the sides plus a floor, which follows the
    size that values can have, and the conditioning of a linear solve, at the case's horizon. While a claim's
    sides have only ever been tiny, ``scale`` lowers the floor with them.

    A trial has no floor, and fails by anything beyond its sides' last digits. Once such failures have turned
    out to be rounding, ``forgiving`` also allows it the last digits of the size that values can have.
    """

    def __init__(self, claim: Claim) -> None:
        self.claim, self.function, self.relative = claim, claim.__wrapped__, _ACCURACY[claim.oracle]
        tables = [block for block in claim.domain.blocks if block.kind == BOX and block.axes]
        self.unit = max([1.0, *(max(-block.lo, block.hi) for block in tables)])
        self.discounted = claim.domain.has_gamma
        self.probabilistic = self.batched = self.forgiving = False
        self.trial_seed = 0
        self.scale = 1.0
        self.draws = 0  # how many runs of trials have used their generator
        self.missed_equalities = 0  # how many readings have ended at one
        self.focus: float | None = None
        self.before_call: Callable[[Point], None] = lambda _: None  # told of each case that the claim runs on
        self.in_exact: Callable[[Point], bool | None] = lambda _: None  # whether a case holds exactly

    def horizon(self, point: Point) -> float:
        return 1 / (1 - point.x.item(0)) if self.discounted else point.layout.sizes.get("H", 1)

    def floor(self, point: Point) -> float:
        return self._tolerances(point)[0]

    def _tolerances(self, point: Point) -> tuple[float, float]:
        """The floor, and how far rounding may move a value."""
        h = self.horizon(point)
        size = self.scale * self.unit * h
        return size * (self.relative + 1e-14 * h), _ASSUMED * size

    @contextlib.contextmanager
    def evaluating(self, point: Point) -> Iterator[None]:
        """Within, relations know that they are being checked at this case."""
        outer, evaluation.slack = evaluation.slack, self._tolerances(point)[1]
        try:
            yield
        finally:
            evaluation.slack, evaluation.loose = outer, ()

    def call(self, point: Point) -> Any:
        """What the claim returns at a case."""
        self.before_call(point)
        with self.evaluating(point):
            return _finished(self.function(**point.inputs()))

    def check_repeatable(self, point: Point) -> None:
        """A claim that draws its own random numbers could be neither searched nor replayed."""
        first, second = self.read(point).gap, self.read(point).gap
        if not self.probabilistic and first != second and abs(first - second) > self.floor(point):
            why = "it gives different sides on the same case; state a random claim with tc.whp"
            raise Mistake(f"{self.claim.location}: {why}", point)

    def plainly_fails(self, point: Point) -> bool:
        """Whether a case fails at the ordinary tolerance, whatever the ``scale``."""
        scale, self.scale = self.scale, 1.0
        try:
            return self.read(point).score > 0
        finally:
            self.scale = scale

    def read(self, point: Point) -> Reading:
        """`call` is written out here, since a search does little else."""
        self.before_call(point)
        outer, evaluation.stretched = evaluation.slack, False
        floor, evaluation.slack = self._tolerances(point)
        try:
            returned = self.function(**point.inputs())
            if type(returned) is not Chance:
                return read(relations_of(returned), self.relative, floor, self.focus)
            self.probabilistic, self.batched = True, returned.batched
            if evaluation.stretched:  # no replay will tell whether the assumptions really hold
                return EXCUSED
            return self._read_chance(returned, point)
        except Unmet as unmet:
            if unmet.is_equality:
                self.missed_equalities += 1
            return Reading(UNMET - unmet.distance)
        except Inaccurate:
            return UNDECIDED
        except MemoryError:
            raise
        except NotExact:
            why = "it uses an exact number; leave out tc.exactly, since a failure is replayed exactly anyway"
            raise Mistake(f"{self.claim.location}: {why}", point) from None
        except (Exception, SystemExit) as error:
            evaluation.loose = ()
            stretched = evaluation.stretched  # the claim may be undefined just outside its assumptions
            numeric = isinstance(error, NotFinite | OverflowError) or str(error).startswith(_DOMAIN_ERRORS)
            holds = self.in_exact(point) if numeric or stretched else None
            if holds is None and not stretched:
                raise Mistake(blame(error, self.claim), point) from error
            return _HIDDEN if holds is False else EXCUSED
        finally:
            evaluation.slack, evaluation.loose = outer, ()

    def worst(self, point: Point) -> tuple[int, Relation, tuple[int, ...]] | None:
        """The relation nearest to failing at a case: its position, itself, and its worst entry."""
        returned, ranked = self.call(point), []
        for i, relation in enumerate([] if type(returned) is Chance else relations_of(returned)):
            scores = entry_scores(relation, self.relative, self.floor(point))
            if scores.size:
                entry = tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))
                reading = read([relation], self.relative, self.floor(point))
                rank = reading.score > 0, relation.sign != "==", reading.informative, reading.ratio
                ranked.append(((*rank, reading.score), (i, relation, entry)))
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def sides(self, point: Point) -> tuple[float, float] | None:
        """The smaller and the larger side at a case's worst entry, if that belongs to an inequality."""
        try:
            worst = self.worst(point)
        except Unmet:  # it met an assumption within a tolerance, which has shrunk since
            return None
        if worst is None or worst[1].sign == "==":
            return None
        small, large = aligned(*worst[1].ordered())
        return float(small[worst[2]]), float(large[worst[2]])

    def trials(self, chance: Chance, point: Point, rng: np.random.Generator, n: int) -> tuple[Array, Reading]:
        """The scores of ``n`` independent trials, and whether and how any of them was informative."""
        if self.claim.oracle != "exact":  # its author has said that it is accurate only to the tolerance
            relative, floor = self.relative, self.floor(point)
        else:
            relative, floor = SIDES_OWN_DIGITS, self._tolerances(point)[1] if self.forgiving else _NO_FLOOR
        before = _position(rng)
        try:
            if not chance.batched:
                runs = [relations_of(chance.trial(rng)) for _ in range(n)]
                readings = [read(relations, relative, floor) for relations in runs]
                told = [reading for reading in readings if reading.informative] or readings
                scores = np.array([reading.score for reading in readings])
                return scores, max(told, key=lambda reading: reading.size)
            relations = relations_of(chance.trial(rng, n))
        except Unmet:
            raise InputError(
                "assume belongs before the trial: inside it, it would change the probability"
            ) from None
        finally:
            if _position(rng) != before:
                self.draws += 1
        reading, scores = read(relations, relative, floor), np.full(n, -1.0)
        for relation in relations:
            entries = entry_scores(relation, relative, floor)
            if entries.shape[:1] != (n,):
                raise InputError(
                    f"a batch of {n} trials needs sides with a first axis of {n}, not {entries.shape}"
                )
            scores = np.maximum(scores, entries.reshape(n, -1).max(axis=1, initial=-1))
        return scores, reading

    def _read_chance(self, chance: Chance, point: Point) -> Reading:
        """A rough look, on trials shared by neighbouring cases. It only steers: a test decides."""
        n = int(min(max(2 / chance.delta, 32), 200))
        scores, told = self.trials(chance, point, np.random.default_rng(self.trial_seed), n)
        if not told.informative:
            return told
        excess = float(np.mean(scores > 0)) - chance.delta - 2 * math.sqrt(chance.delta / n)
        nearness = (float(np.sort(scores)[-max(n // 8, 1) :].mean()) - 1) / (4 * n)
        score = min(excess, 0.5) + nearness
        return Reading(
            score, score, size=told.size, informative=True, kinds=told.kinds, lead=(score, score, 0)
        )


def _finished(returned: Any) -> Any:
    """A claim may yield its relations, and its body then runs only as they are taken."""
    return all_of(returned) if hasattr(returned, "__next__") else returned


def _position(rng: Any) -> tuple[Any, int]:
    return rng.bit_generator.state, rng.bit_generator.seed_seq.n_children_spawned
