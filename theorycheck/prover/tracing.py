"""Running a claim's unchanged function on symbols, once for each way through its branches."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from theorycheck import validation
from theorycheck.exact.code import Branch, recording
from theorycheck.exact.faithful import Unlisted
from theorycheck.exact.library.python import Real
from theorycheck.exact.lifting import Lifter
from theorycheck.exact.number import replaying
from theorycheck.exact.outside import Origin, Outside
from theorycheck.prover import calls, models
from theorycheck.prover.inputs import Given, Symbols
from theorycheck.prover.ledger import AssumedAway, Ledger, keeping
from theorycheck.prover.solutions import Let
from theorycheck.prover.tables import Table, as_table, broadcast, build
from theorycheck.prover.terms import Poly, Untraceable, Variable, spend
from theorycheck.spaces.domain import Domain

_MOST_PATHS = 64
_EXACT_STEPS = 50_000  # for the claim's constants
_PATH_COST = 100


@dataclass(frozen=True)
class Goal:
    """``small ≤ large`` for every value of the ``indices``, or ``<`` if ``strict``."""

    small: Poly
    large: Poly
    indices: tuple[Variable, ...] = ()
    strict: bool = False


@dataclass(frozen=True)
class Subject:
    """A claim as the prover sees it. ``relations(returned)`` lists what its ``function`` returns."""

    function: Callable[..., Any]
    domain: Domain
    file: str
    relations: Callable[[Any], list[Any]]


@dataclass(frozen=True)
class Sides:
    """A traced relation: ``lhs sign rhs``, for two tables of one shape."""

    lhs: Table
    sign: str
    rhs: Table
    label: str


@dataclass
class Path:
    """One way through a claim. Its ``relations`` are None where it is assumed away."""

    ledger: Ledger
    symbols: Symbols
    relations: list[Sides] | None
    branches: list[Branch]
    trusted: list[str]


def goals(relation: Sides) -> list[Goal]:
    """The inequalities that a traced relation amounts to."""
    small, large = (relation.rhs, relation.lhs) if relation.sign == ">=" else (relation.lhs, relation.rhs)
    found = [Goal(x, y, tuple(small.slots)) for x, y in zip(small.entries(), large.entries(), strict=True)]
    return found + [Goal(g.large, g.small, g.indices) for g in found if relation.sign == "=="]


def paths(claim: Subject, given: Given) -> Iterator[Path]:
    """Every way through a claim. The sizes and integers that are not given may be anything."""
    choices: list[bool] = []
    for _ in range(_MOST_PATHS):
        yield _trace(claim, given, choices)
        while choices and not choices[-1]:
            choices.pop()
        if not choices:
            return
        choices[-1] = False
    raise Untraceable(f"it has more than {_MOST_PATHS} ways through its branches")


def _trace(claim: Subject, given: Given, choices: list[bool]) -> Path:
    spend(_PATH_COST)
    tracer, symbols = Tracer(Outside()), Symbols(claim.domain, given)
    relations: list[Sides] | None
    with (
        keeping(Ledger(choices, claim.file)) as ledger,
        replaying(_EXACT_STEPS),
        recording() as taken,
    ):
        function = tracer.start(claim.function)
        try:
            relations = [
                _on_tables(relation) for relation in claim.relations(function(**symbols.inputs(tracer)))
            ]
        except AssumedAway:
            relations = None
    if any(branch.handler for branch in taken):
        raise Untraceable("it catches an exception, which symbols may raise where numbers do not")
    return Path(ledger, symbols, relations, taken, tracer.outside.trusted)


def _on_tables(relation: Any) -> Sides:
    sides = [as_table(relation.lhs), as_table(relation.rhs)]
    if any(side.kind == "bool" for side in sides):
        raise Untraceable("a side of the relation is a bool")
    axes = broadcast([side.axes for side in sides])
    lhs, rhs = (build(axes, side.broadcast_at) for side in sides)
    return Sides(lhs, relation.sign, rhs, relation.label)


def _is_traced(x: Any) -> bool:
    if type(x) in (list, tuple):
        return any(map(_is_traced, x))
    return type(x) is Table or isinstance(x, models.Model)


class _Real(Real):
    """Stands for ``float`` and its NumPy kin."""

    def __new__(cls, x: Any = 0) -> Any:
        return models.as_reals(x) if _is_traced(x) else Real(x)


class _Either:
    """A listed function: the prover's on traced arguments, and otherwise the exact replay's."""

    def __init__(self, traced: Callable[..., Any], exact: Any) -> None:
        self._traced, self._exact = traced, exact

    def __call__(self, *args: Any, **options: Any) -> Any:
        args = tuple(list(x) if isinstance(x, Iterator) and self._traced in _CONSUMERS else x for x in args)
        return (self._traced if _is_traced((*args, *options.values())) else self._exact)(*args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._exact, name)


def _no_questions(*_: Any, **__: Any) -> None:
    raise Untraceable("it asks what type an input has, and a symbol has another than a number")


_CONSUMERS = [calls.ON_TABLES[f"builtins.{name}"] for name in ("max", "min", "sum")]
_QUESTIONS = {
    f"builtins.{name}": _no_questions for name in ("isinstance", "type", "hasattr", "callable", "vars")
}
_QUESTIONS |= {
    "builtins.getattr": _no_questions,
    "builtins.setattr": _no_questions,
    "numpy.isscalar": _no_questions,
}
_OWN: dict[Any, Any] = {
    validation.as_real: models.as_real,
    validation.as_discount: models.as_discount,
    validation.as_count: models.as_count,
    validation.as_numbers: models.as_reals,
    validation.as_array: models.as_reals,
    validation.as_distributions: models.as_distributions,
    validation.floats: Unlisted("rounding to floats"),
    validation.is_exact: Unlisted("a test for exact numbers"),
    **models.TRACED,
}


@functools.cache
def _listed(loaded: frozenset[str]) -> dict[int, tuple[Callable[..., Any], bool]]:
    """By identity: what stands for each listed function, and whether it does so on constants too."""
    found = {}
    for table, always in ((calls.ON_TABLES, False), (_QUESTIONS, False), (calls.ALWAYS, True)):
        for path, function in table.items():
            module, _, name = path.rpartition(".")
            if module in loaded and hasattr(sys.modules[module], name):
                found[id(getattr(sys.modules[module], name))] = function, always
    return found


_MODULES = {path.rpartition(".")[0] for path in (*calls.ON_TABLES, *calls.ALWAYS)}


class Tracer(Lifter):
    """Copies a claim so that it computes on tables. Constants are computed as in an exact replay."""

    def follows(self, module: str, file: str | None) -> bool:
        return super().follows(module, file) and not module.startswith(
            ("theorycheck.kernels", "theorycheck.prover")
        )

    def copy(self, x: Any, origin: Origin) -> Any:
        definition, function = (
            getattr(x, "defined_by", (None, None)) if type(x) is type(_trace) else (None, None)
        )
        if definition and function is x:  # a wrapper may have copied the mark
            return functools.partial(definition, Let())
        return x if _is_traced(x) and type(x) not in (list, tuple) else super().copy(x, origin)

    def foreign(self, x: Any, origin: Origin) -> Any:
        if isinstance(x, type | type(_trace)) and x in _OWN:
            return _OWN[x]
        if isinstance(x, type(_trace)) and hasattr(x, "in_replay"):
            return Unlisted(origin.name)
        exact = super().foreign(x, origin._replace(ours=False))
        if isinstance(exact, type) and issubclass(exact, Real):
            return _Real
        traced, always = _listed(frozenset(_MODULES & sys.modules.keys())).get(id(x), (None, False))
        return exact if traced is None else traced if always else _Either(traced, exact)
