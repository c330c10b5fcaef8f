"""What a replay may call among the builtins and in the standard library."""

import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from theorycheck.errors import NotExact, Undecided
from theorycheck.exact.array import ExactArray, WholeArray, apart, exact_array, exact_result
from theorycheck.exact.blurring import check_type
from theorycheck.exact.functions import FUNCTIONS, isnan, maximum, minimum
from theorycheck.exact.number import Exact, Whole
from theorycheck.exact.operators import CHECKED, admitted
from theorycheck.exact.widths import fitted


class _NumberType(type):
    instances: tuple[type, ...]

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, cls.instances)


class Real(metaclass=_NumberType):
    """Stands for ``float`` and its NumPy kin, as a conversion, a dtype and a type to test against."""

    dtype: ClassVar = np.dtype(object)
    machine: ClassVar[type] = np.float64
    instances = (float, Exact)

    def __new__(cls, x: Any = 0) -> Any:
        if not isinstance(x, str):
            return exact_array(x)
        if math.isfinite(float(x)):
            raise NotExact("a number was read from text, which may have rounded it")
        return Exact(float(x))


class Real32(Real):
    machine = np.float32

    def __new__(cls, x: Any = 0) -> Any:
        check_type(cls)
        return apart(Real(x), x, cls)


class Integer(metaclass=_NumberType):
    """Stands for NumPy's integer types."""

    dtype: ClassVar = np.dtype(np.int64)
    machine: ClassVar[type] = np.int64
    instances = (np.integer, Whole)

    def __new__(cls, x: Any = 0) -> Any:
        made = exact_result(np.asarray(x, dtype=np.int64)) if np.ndim(x) else Whole(int(x))
        return fitted(apart(made, x, cls), cls)


def integer_type(machine: type) -> type:
    """The `Integer` that takes only the values of this NumPy type."""
    return Integer if machine is np.int64 else type(machine.__name__, (Integer,), {"machine": machine})


def limits(machine: Any) -> SimpleNamespace:
    """The limits of a float type, which are exact."""
    info = np.finfo(machine)
    names = ("eps", "tiny", "smallest_normal", "max", "min")
    return SimpleNamespace(**{name: Exact(Fraction(float(getattr(info, name)))) for name in names})


def _extreme(builtin: Callable[..., Any], pairwise: Callable[[Exact, Exact], Exact]) -> Callable[..., Any]:
    """Two overlapping balls cannot be ordered, but their maximum can be enclosed."""

    def function(*args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if "key" in options or not any(isinstance(x, Exact) for x in items):
            return builtin(items, **options)
        try:
            return builtin(items)  # one of the items, which may be an integer
        except Undecided:
            if any(isinstance(x, Exact) and isnan(x) for x in items):  # the answer depends on its place
                raise
            return functools.reduce(pairwise, map(Exact, items))

    return function


def _sum(items: Iterable[Any], start: Any = 0) -> Any:
    return functools.reduce(CHECKED["add"], items, start)


def _type(x: Any) -> Any:
    return {Exact: Real, Whole: Integer, ExactArray: np.ndarray, WholeArray: np.ndarray}.get(type(x), type(x))


def _mean(items: Iterable[Any]) -> Exact:
    return exact_array(list(items)).mean()


def _typed_mean(items: Iterable[Any]) -> Any:
    """`statistics.mean` gives the type of its items where it can, and for NumPy's integers always."""
    mean = _mean(items := list(items))
    if not all(isinstance(x, int | np.integer) for x in items):
        return mean
    if all(type(x) in (int, bool) for x in items):
        return int(mean) if mean.is_integer() else mean
    raise NotExact("statistics.mean rounds the mean of NumPy's integers")


def _on_exact(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: function(*map(Exact, args))


COUNTERPARTS: dict[str, Any] = {
    "builtins.float": Real,
    "builtins.max": _extreme(max, maximum),
    "builtins.min": _extreme(min, minimum),
    "builtins.sum": _sum,
    "builtins.type": _type,
    "builtins.pow": lambda a, b, mod=None: CHECKED["pow"](a, b) if mod is None else pow(a, b, mod),
    "builtins.divmod": lambda a, b: (CHECKED["floordiv"](a, b), CHECKED["mod"](a, b)),
    "builtins.round": lambda x, ndigits=None: round(admitted(x), ndigits),
    **{f"operator.{name}": function for name, function in CHECKED.items()},
    **{f"math.{name}": _on_exact(function) for name, function in FUNCTIONS.items() if name != "trunc"},
    "math.fsum": lambda items: Exact(_sum(items)),
    "math.prod": lambda items, start=1: functools.reduce(CHECKED["mul"], items, start),
    "math.sumprod": lambda a, b: _sum(map(operator.mul, a, b)),
    "itertools.accumulate": lambda iterable, func=None, *, initial=None: itertools.accumulate(
        iterable, func or CHECKED["add"], initial=initial
    ),
    "fractions.Fraction": lambda numerator=0, denominator=1: Exact(numerator) / denominator,
    "statistics.mean": _typed_mean,
    "statistics.fmean": _mean,
    "sys.float_info": SimpleNamespace(
        **{name: Exact(Fraction(getattr(sys.float_info, name))) for name in ("epsilon", "min", "max")}
    ),
    "numba.prange": range,
}

UNCHANGED = {
    "builtins": """abs all any bin bool callable chr classmethod dict enumerate filter format frozenset
        getattr hasattr int isinstance issubclass iter len list map next NotImplemented object ord property
        range repr reversed set setattr slice sorted staticmethod str super tuple vars zip""",
    "math": "ceil comb factorial floor gcd isqrt lcm perm trunc",
    "operator": "attrgetter eq ge getitem gt index itemgetter le lt ne neg not_",
    "functools": "cache cached_property lru_cache partial reduce wraps",
    "itertools": """chain combinations combinations_with_replacement compress count cycle dropwhile
        groupby islice pairwise permutations product repeat starmap takewhile tee zip_longest""",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "dataclasses": "asdict astuple dataclass field fields replace",
    "heapq": "heapify heappop heappush nlargest nsmallest",
    "bisect": "bisect_left bisect_right",
    "copy": "copy deepcopy",
    "contextlib": "nullcontext suppress",
    "warnings": "catch_warnings filterwarnings simplefilter",
    "abc": "ABC abstractmethod",
    "numbers": "Integral Number Real",
    "types": "SimpleNamespace",
    "typing": "Any Generic NamedTuple cast",
}
"""By module, what only moves numbers about, compares them, or works on Python's own integers."""
