"""What one run of a claim on symbols records: its assumptions, what it needs to be defined, and its forks."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from theorycheck.prover.scalars import Condition
from theorycheck.prover.terms import ZERO, Poly, Untraceable, Variable, is_positive

BRANCH = "a branch"
ASSUMED = "the assumption on line"
PREMISE = "a premise of this argument"
"""What `Fact.uses` may name, beside a declared range. A premise is the prover's own, as in an induction."""


@dataclass(frozen=True)
class Fact:
    """``poly sign 0`` for every value of the ``indices``, wherever all the ``guards`` hold.

    ``why`` is its reason for a reader, and ``uses`` names the assumptions that it comes from. An average of a
    fact keeps that fact as ``source``, with the weight under which it was averaged.
    """

    poly: Poly
    sign: str = ">="
    why: str = ""
    indices: tuple[Variable, ...] = ()
    guards: tuple[Condition, ...] = ()
    uses: frozenset[str] = frozenset()
    source: "tuple[Fact, Any] | None" = None

    @property
    def is_declared(self) -> bool:
        """Whether it rests on a declared range."""
        return any(not words.startswith((BRANCH, ASSUMED, PREMISE)) for words in self.uses)

    def replaced(self, mapping: Any) -> "Fact":
        guards = tuple(guard.replaced(mapping) for guard in self.guards)
        return replace(self, poly=self.poly.replaced(mapping), guards=guards)


def as_fact(test: Condition, why: str, indices: Sequence[Variable] = (), uses: str = "") -> Fact:
    """A condition at every value of some indices. An index that it does not hold must have some value."""
    lengths = [index.axis for index in indices if index not in test.poly.free and index.axis is not None]
    guards = tuple(Condition(n - 1) for n in lengths if not is_positive(n))
    held = tuple(index for index in indices if index in test.poly.free)
    return Fact(test.poly, ">" if test.strict else ">=", why, held, guards, frozenset([uses] if uses else []))


def with_entries(need: Fact) -> list[Fact]:
    """A need, and that each axis has an entry if a divisor may vanish with its length.

    On an empty axis the need says nothing. Yet a factor of the divisor can leave a sum and cancel, as Σz does
    in Σ z²/(z·Σz), which would then be 1 and not 0.
    """
    lengths = (index.axis for index in need.indices if index.axis is not None and need.sign == ">")
    doubtful = [n for n in lengths if not is_positive(n) and not n.free.isdisjoint(need.poly.free)]
    return [need, *(Fact(n - 1, ">=", need.why) for n in doubtful)]


@dataclass
class Ledger:
    """``choices`` says which way each fork goes, and grows as new forks are met."""

    choices: list[bool]
    file: str
    forks: list[Condition] = field(default_factory=list)
    assumed: list[Fact] = field(default_factory=list)
    """Declared ranges, what the claim assumes, and the conditions of the forks, in their order."""
    needed: list[tuple[Fact, int]] = field(default_factory=list)
    """What must hold for each step to be defined, with how many facts had been assumed by then."""
    size_bounds: set[str] = field(default_factory=set)
    """The assumptions that bound a size."""
    integers: dict[Variable, tuple[int, str]] = field(default_factory=dict)
    """The integer inputs that an induction could run on, each with its least value and the words for that."""

    unassumed: list[Any] = field(default_factory=list)
    """The relations that the claim has made, and has not assumed."""

    discarded_by: str = ""
    """The assumption that no case on this path meets, if there is one."""

    counted: frozenset[Variable] = frozenset()
    """What the lengths of the claim's own loops depend on."""
    loop: Any = None
    """The `loops.Loop` whose body is running, if one is."""

    def line(self) -> int:
        """The line of the claim's file that is running."""
        frame: Any = sys._getframe(1)
        while frame is not None and frame.f_code.co_filename != self.file:
            frame = frame.f_back
        return frame.f_lineno if frame else 0

    def need(self, test: Condition, indices: Sequence[Variable], what: str) -> None:
        """Record that a step is defined only where a condition holds."""
        if test.truth is not True:
            fact = as_fact(test, f"{what} on line {self.line()}", indices)
            self.needed += [(part, len(self.assumed)) for part in with_entries(fact)]

    def fork(self, test: Condition) -> bool:
        """Which way Python goes at a condition, on this path. The other way is another path."""
        if test.truth is not None:
            return test.truth
        if test in self.forks or test.negated() in self.forks:
            return test in self.forks
        taken = self._next_choice()
        self.forks.append(test if taken else test.negated())
        self.assumed.append(as_fact(self.forks[-1], "this case", uses=BRANCH))
        return taken

    def rule_out(self) -> None:
        """Record that this path fails an assertion, so that no case may take it."""
        last = max((i for i, fact in enumerate(self.assumed) if BRANCH in fact.uses), default=0)
        self.needed.append((as_fact(self.forks[-1].negated(), "an assertion"), last))

    def guess(self) -> bool:
        """Which way Python goes at a condition of which nothing is known. Neither way assumes anything."""
        taken = self._next_choice()
        self.forks.append(Condition(ZERO))
        return taken

    def _next_choice(self) -> bool:
        if len(self.choices) == len(self.forks):
            self.choices.append(True)
        return self.choices[len(self.forks)]


class AssumedAway(BaseException):
    """No case on this path meets the assumptions."""

    def __init__(self) -> None:
        current.ledger.discarded_by = f"{ASSUMED} {current.ledger.line()}"


class NeedsSize(Untraceable):
    """A step can be followed only when some ``variables`` have values: those of ``lengths``, or all sizes."""

    def __init__(self, reason: str, *lengths: Any) -> None:
        super().__init__(reason)
        self.variables = {v for n in lengths if isinstance(n, Poly) for v in n.free}


class _Current(threading.local):
    ledger: Ledger


current = _Current()


@contextlib.contextmanager
def keeping(ledger: Ledger) -> Iterator[Ledger]:
    current.ledger = ledger
    try:
        yield ledger
    finally:
        del current.ledger
