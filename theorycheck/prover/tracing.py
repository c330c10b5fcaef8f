"""Running a claim's unchanged function on symbols, once for each way through its branches."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from theorycheck import validation
from theorycheck.errors import NotExact
from theorycheck.exact.code import Branch, recording
from theorycheck.exact.copying import Namespace, is_ours
from theorycheck.exact.faithful import Unlisted
from theorycheck.exact.library.python import Real
from theorycheck.exact.lifting import Lifter
from theorycheck.exact.number import replaying
from theorycheck.exact.outside import Origin, Outside
from theorycheck.exact.state import this_replay
from theorycheck.prover import calls, methods, models
from theorycheck.prover.inputs import Given, Symbols
from theorycheck.prover.ledger import AssumedAway, Ledger, NeedsSize, current, keeping
from theorycheck.prover.loops import ONLY_UNROLLED, traced_range
from theorycheck.prover.numbers import giving, made_by
from theorycheck.prover.scrutiny import Kept, ReadOnly, check_code
from theorycheck.prover.solutions import Let
from theorycheck.prover.tables import NUMPY, Table, aligned, as_table
from theorycheck.prover.terms import OutOfEffort, Poly, Untraceable, Variable, spend
from theorycheck.prover.unread import Gone, Unread, passing_unread
from theorycheck.spaces.domain import Domain

_MOST_PATHS = 64
_EXACT_STEPS = 50_000  # for the claim's constants
_PATH_COST = 100
_CACHED = type(functools.cache(print))

methods.attach()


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
        tracer.branches = taken
        function = tracer.start(claim.function)
        try:
            returned = claim.relations(function(**symbols.inputs(tracer)))
            relations = [_on_tables(relation) for relation in returned]
            # With no branch, the concrete cases show whether such a relation is a mistake.
            if ledger.forks and not set(ledger.unassumed) <= set(returned):
                raise Untraceable("it makes a relation that it neither returns nor assumes")
        except AssumedAway:
            relations = None
        except AssertionError:
            if not ledger.forks:
                raise
            relations = None
            ledger.rule_out()
        except (NotExact, Exception) as error:
            if ledger.counted and not isinstance(error, OutOfEffort | MemoryError):
                reason = str(error) if isinstance(error, NotExact) else ONLY_UNROLLED
                raise _unrolling(ledger, reason).with_traceback(error.__traceback__) from None
            raise
        if this_replay.met.division_by_zero:  # of constants, which a replay takes to be infinite
            raise Untraceable("it divides by zero")
    if ledger.loop is not None:  # it was left early
        raise _unrolling(ledger, ONLY_UNROLLED)
    if any(branch.handler for branch in taken):
        raise Untraceable("it catches an exception, which symbols may raise where numbers do not")
    tracer.kept.check()
    return Path(ledger, symbols, relations, taken, tracer.outside.trusted)


def _unrolling(ledger: Ledger, reason: str) -> NeedsSize:
    """What stops a trace of a loop at an unknown step may not stop one at each declared length."""
    return NeedsSize(reason, *(v.poly for v in ledger.counted))


def _on_tables(relation: Any) -> Sides:
    lhs, rhs = aligned(relation.lhs, relation.rhs)
    _check_informative(relation.informative)
    return Sides(lhs, relation.sign, rhs, relation.label)


def _unassumed(relation: Any) -> Any:
    current.ledger.unassumed.append(relation)
    return relation


def _check_informative(counts: Any) -> None:
    """Raise `Untraceable` unless it is made of conditions, as the search raises at anything else."""
    for condition in counts.values() if isinstance(counts, dict) else [] if counts is None else [counts]:
        passing_unread(as_table)(list(condition) if isinstance(condition, Iterator) else condition)


def _is_traced(x: Any) -> bool:
    if type(x) in (list, tuple):
        return any(map(_is_traced, x))
    return type(x) is Table or isinstance(x, models.Model | Unread | Gone)


class _Real(Real):
    """Stands for ``float`` and its NumPy kin. ``maker`` says whose numbers it makes, if that is certain."""

    maker = ""

    def __new__(cls, x: Any = 0) -> Any:
        return made_by(cls.maker, passing_unread(calls.as_float)(x)) if _is_traced(x) else Real(x)


class _Either:
    """A library's function: the prover's on traced arguments, and otherwise the exact replay's."""

    __slots__ = ("_exact", "_path")  # so that a claim can keep no state in it

    def __init__(self, path: str, exact: Any) -> None:
        self._path, self._exact = path, exact

    def __call__(self, *args: Any, **options: Any) -> Any:
        if self._path in _CONSUMERS:
            args = tuple(list(x) if isinstance(x, Iterator) else x for x in args)
        is_defined = self._path in _QUESTIONS and args and _may_be_defined(args[0])
        if not (is_defined or _is_traced((*args, *options.values()))):
            return self._exact(*args, **options)
        if self._path not in _LISTED:
            raise Untraceable(f"{self._path} is not among the calls that the prover reads")
        return _followed(self._path)(*args, **options)

    def __eq__(self, other: object) -> bool:  # a method such as ``np.add.reduce`` is made at each look-up
        return type(other) is _Either and other._path == self._path

    def __hash__(self) -> int:
        return hash(self._path)

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "outer", "accumulate"):
            return _Either(f"{self._path}.{name}", lambda *x, **y: getattr(self._exact, name)(*x, **y))
        return getattr(self._exact, name)


def _may_be_defined(x: Any) -> bool:
    """What a definition returns is of another class than the real function's, and may lack some fields."""
    return type(x) is SimpleNamespace or is_ours(type(x).__module__)


def _no_questions(*_: Any, **__: Any) -> None:
    raise Untraceable("it asks what type an input has, and a symbol has another than a number")


_CONSUMERS = ("builtins.max", "builtins.min", "builtins.sum")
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
    contextlib.suppress: Unlisted("suppressing an exception"),
    **dict.fromkeys([functools.cache, functools.lru_cache], Unlisted("a cache made inside the claim")),
    validation.floats: Unlisted("rounding to floats"),
    validation.is_exact: Unlisted("a test for exact numbers"),
    **models.TRACED,
}


_LISTED = calls.ON_TABLES | _QUESTIONS | calls.ALWAYS
_MODULES = ("builtins", "math", "numpy", "numpy.linalg", "scipy.linalg", "scipy.special")
# NumPy's, whose numbers are Python's in some version of it
_GIVE_PYTHONS = ("numpy.size", "numpy.count_nonzero", "numpy.allclose", "numpy.array_equal")


def _followed(path: str) -> Callable[..., Any]:
    function = passing_unread(_LISTED[path])
    is_numpys = path.startswith(("numpy", "scipy")) and path not in _GIVE_PYTHONS
    return giving(NUMPY, function) if is_numpys else function


def _path(x: Any) -> str:
    """The name of a library's function. It goes by the function's own, as another may have been rebound."""
    name = str(getattr(x, "__name__", "")) if callable(x) else ""
    homes = (module for module in _MODULES if module in sys.modules)
    return next((f"{module}.{name}" for module in homes if vars(sys.modules[module]).get(name) is x), "")


class Tracer(Lifter):
    """Copies a claim so that it computes on tables. Constants are computed as in an exact replay."""

    def __init__(self, outside: Outside) -> None:
        super().__init__(outside)
        self.kept = Kept()
        self.branches: list[Branch] = []
        self._unfinished: list[Any] | None = None
        self._stand_ins: dict[tuple[int, bool], tuple[Any, Any]] = {}

    def _effects(self) -> int:
        self.kept.check()
        if not self.kept.sees_all:
            raise Untraceable(ONLY_UNROLLED)
        return sum(not branch.is_turn for branch in self.branches)

    def follows(self, module: str, file: str | None) -> bool:
        return super().follows(module, file) and not module.startswith(
            ("theorycheck.kernels", "theorycheck.prover")
        )

    def code(self, code: CodeType, ours: bool) -> CodeType:
        if not ours:
            check_code(code)
        return super().code(code, ours)

    def named(self, namespace: Namespace, name: str) -> Any:
        return self._keep(functools.partial(super().named, namespace, name))

    def default(self, function: FunctionType, name: str, value: Any) -> Any:
        return self._keep(functools.partial(super().default, function, name, value))

    def copy(self, x: Any, origin: Origin) -> Any:
        """A function, class or module has one stand-in, so that ``reduce == np.max`` keeps its answer."""
        is_module = isinstance(x, ModuleType)  # which shows more of itself to our own code
        if not (is_module or callable(x)):
            return self._stand_in(x, origin)
        if (key := (id(x), is_module and origin.ours)) not in self._stand_ins:
            self._stand_ins[key] = x, self._stand_in(x, origin)  # x is kept, so that its id is not used again
        return self._stand_ins[key][1]

    def _stand_in(self, x: Any, origin: Origin) -> Any:
        definition, function = (
            getattr(x, "defined_by", (None, None)) if type(x) is FunctionType else (None, None)
        )
        if definition and function is x:  # a wrapper may have copied the mark
            return giving("", functools.partial(definition, Let()))  # the real one may return a float
        if _is_traced(x) and type(x) not in (list, tuple):
            return x
        made = self._keep(functools.partial(super().copy, x, origin))
        if isinstance(x, ModuleType):
            return ReadOnly(made)
        if type(x) is FunctionType and is_ours(x.__module__ or "") and x.__name__ in ("le", "ge", "eq"):
            return lambda *args, **options: _unassumed(made(*args, **options))
        if type(x) is _CACHED:  # what it returns is the same object in the next call
            return lambda *args, **options: self._noted(made(*args, **options))
        return made

    def _noted(self, x: Any) -> Any:
        self.kept.note(x)
        return x

    def _keep(self, make: Callable[[], Any]) -> Any:
        """Make a copy, and note its state once all the copies that it is part of are complete."""
        if self._unfinished is not None:
            made = make()
            self._unfinished.append(made)
            return made
        self._unfinished = []
        try:
            made = make()
            self.kept.note([made, *self._unfinished])
            return made
        finally:
            self._unfinished = None

    def foreign(self, x: Any, origin: Origin) -> Any:
        if isinstance(x, type | FunctionType) and x in _OWN:
            return _OWN[x]
        if isinstance(x, FunctionType) and hasattr(x, "in_replay"):
            return Unlisted(origin.name)
        exact, path = super().foreign(x, origin._replace(ours=False)), _path(x)
        if isinstance(exact, type) and issubclass(exact, Real):
            # One for each type, as np.float32 is not np.float64.
            return type("_Real", (_Real,), {"maker": NUMPY if x is np.float64 else ""})
        if x is range:
            return lambda *ends: traced_range(self._effects, *ends) if _is_traced(ends) else exact(*ends)
        if path in calls.ALWAYS:
            return _followed(path)
        # What an exact replay has for NumPy and SciPy was not written for symbols, so it is never given one.
        is_numerical = path.startswith(("numpy", "scipy")) and not isinstance(x, type)
        return _Either(path, exact) if path in _LISTED or is_numerical else exact
