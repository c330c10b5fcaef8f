"""What the audits of estimators share: the caller's kind of array, the ranges, and the drawing of numbers."""

import functools
import importlib.util
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.audit.definitions import MISREADING, Definitions, Misreading
from theorycheck.audit.findings import Finding, Inputs, Random, Trial
from theorycheck.audit.frameworks import in_framework
from theorycheck.audit.reference import PRECISIONS
from theorycheck.audit.roles import Role
from theorycheck.audit.sampling import inside
from theorycheck.audit.settings import COMMON_OPTIONS, Settings, choice, refuse_unknown
from theorycheck.audit.subject import Function
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.space import Space
from theorycheck.validation import Array

HUGE = (-1e12, 1e12)
FLAGS = ("terminated", "truncated", "done", "mask")

_SIMPLE = 0.15  # the share of the cases, at the start, that are tiny and have numbers near 1


class Options:
    """The caller's options. ``ranges`` has the widest range of each size and number that they may narrow."""

    def __init__(
        self, given: Mapping[str, Any], ranges: Mapping[str, Any], others: Sequence[str] = ()
    ) -> None:
        self.given = given = {key: value for key, value in given.items() if value is not None}
        refuse_unknown(given, [*COMMON_OPTIONS, "arrays", "precision", "flags", *ranges, *others])
        # No absolute error is promised by default, or tiny rewards could not fail.
        self.settings = Settings.of({key: given[key] for key in COMMON_OPTIONS if key in given}, epsilon=0.0)
        self.arrays = self.choice("arrays", "numpy", "torch", "jax")
        if importlib.util.find_spec(self.arrays) is None:
            raise InputError(
                f"arrays={self.arrays!r} needs the package {self.arrays}, which is not installed"
            )
        usual = "float64" if self.arrays == "numpy" else "float32"
        self.precision = choice(given.get("precision", usual), "precision", list(PRECISIONS))
        self.unit = PRECISIONS[self.precision]
        self.flags = self.choice("flags", "bool", "float", "int")
        self.ranges = {
            name: inside(given.get(name, (lo, hi)), name, lo, hi, whole=isinstance(lo, int))
            for name, (lo, hi) in ranges.items()
        }

    def choice(self, name: str, *options: Any) -> Any:
        """The caller's choice among ``options``, or else the first."""
        return choice(self.given.get(name, options[0]), name, options)

    def space(self, name: str, *axes: str) -> Space:
        """The space of an array with entries in the range ``name``, or of 0 and 1 if that is a flag."""
        sizes = {size: self.ranges[size] for axis in axes for size in [axis.removesuffix("+1")]}
        values = (0, 1) if name in FLAGS else self.ranges[name]
        return spaces.arrays(*axes, values=values, whole=isinstance(values[0], int), **sizes)

    def number(self, name: str, usual: Sequence[float], rng: Random) -> Any:
        """Mostly one of the ``usual`` values. Those outside the range give way to its ends."""
        lo, hi = self.ranges[name]
        if isinstance(lo, int):
            return int(np.clip(rng.choice(usual), lo, hi))
        x = round(rng.uniform(lo, min(hi, max(lo, *usual))), 4) if rng.random() < 0.2 else rng.choice(usual)
        return float(np.clip(x, lo, hi))

    def size(self, name: str, usual: Sequence[int], progress: float, rng: Random) -> int:
        """A size from ``usual``, which ascends. Few are distinct, since JAX compiles for each shape."""
        lo, hi = self.ranges[name]
        if progress == 1:
            return int(hi)
        reach = 3 if progress < _SIMPLE else len(usual) if rng.random() < 0.2 * progress else 5
        return int(min(lo - usual[0] + rng.choice(usual[:reach]), hi))

    def reals(self, name: str, shape: tuple[int, ...], scale: float, rng: Random) -> Array:
        """Numbers up to ``scale``: mostly all different, and at times whole, sparse, equal or of one sign."""
        x = rng.uniform(-1, 1, shape).round(4)
        styles = [x, x, x, x, np.abs(x), -np.abs(x), x.round(), np.where(rng.random(shape) < 0.2, x, 0.0)]
        styles += [np.ones(shape), 0.9 + x / 100]
        lo, hi = self.ranges[name]
        x = min(scale, max(-lo, hi)) * styles[rng.integers(len(styles))]
        return np.asarray(x if lo <= x.min() and x.max() <= hi else lo + (hi - lo) * rng.random(shape))


def magnitude(progress: float, rng: Random) -> float:
    """The scale of a case's numbers."""
    if progress == 1:
        return HUGE[1]
    return (
        2.0
        if progress < _SIMPLE
        else float(rng.choice([1, 1, 1, 10, 100, 1e4, 1e-3, 1e-6, 1e-12, 1e7, 1e12]))
    )


class EstimatorRole(Role):
    """A role whose inputs are the subject's arguments, but for the kind of array.

    ``case(progress, rng)`` draws inputs, which grow as progress goes from 0 to 1. ``settle(inputs)`` makes
    them agree with one another. ``misreadings`` are the usual mistakes, by their descriptions.
    """

    has_slow_reference = True

    def __init__(
        self,
        name: str,
        reference: Definitions,
        options: Options,
        inputs: Mapping[str, Space],
        *,
        statement: str,
        case: Callable[[float, Random], Inputs],
        settle: Callable[[Inputs], Inputs] = dict,
        misreadings: Mapping[str, Misreading],
    ) -> None:
        def draw(rng: Random) -> Iterator[Trial]:
            for i in range(1, options.settings.cases + 1):
                drawn = case(i / options.settings.cases, rng)
                yield self.settled(Trial({key: drawn[key] for key in inputs}))

        statement = f"returns {statement}, within rounding"
        super().__init__(
            name, reference, **inputs, statement=statement, draw=draw, precision=options.precision
        )
        self.options, self.settle, self.misreadings = options, settle, misreadings
        if options.arrays != "numpy":
            self.converter = functools.partial(in_framework, options.arrays, options.precision)

    def audit(self, fn: Function, **keywords: Any) -> Result:
        """Audit ``fn``. ``keywords`` are the caller's that are not among the options."""
        return self.run(fn, self.options.settings, {**keywords, **self.options.given})

    def settled(self, trial: Trial) -> Trial:
        return Trial(self.settle(trial.inputs))

    def given(self, inputs: Inputs, option: str) -> Trial:
        inputs = super().given(inputs, option).inputs
        try:
            checked = Domain(self.spaces).point(inputs).inputs()
        except InputError as error:
            raise InputError(f"a case in `{option}` is not in the spaces of {self.name}: {error}") from None
        trial = self.settled(Trial(checked))
        for name, x in trial.inputs.items():
            if not np.array_equal(x, checked[name]):
                raise InputError(f"in a case in `{option}`, {name} disagrees with the rest; {x} would agree")
        return trial

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        precision = self.options.precision
        flags = {"bool": bool, "int": np.int64, "float": precision}[self.options.flags]
        return {
            name: np.asarray(x, flags if name in FLAGS else precision) if np.ndim(x) else np.asarray(x).item()
            for name, x in super().arguments(inputs).items()
        }

    def measures(self, trial: Trial) -> Iterator[tuple[str, Any]]:
        first = self.parameters[0]
        yield from zip(map(str, self.spaces[first].blocks[0].axes), trial.inputs[first].shape, strict=True)
        yield from ((name, x) for name, x in trial.inputs.items() if name not in FLAGS)

    def mistakes(self, inputs: Inputs, finding: Finding) -> Iterator[tuple[str, Inputs]]:
        for cause, misread in self.misreadings.items():
            yield cause, {**inputs, MISREADING: misread}
