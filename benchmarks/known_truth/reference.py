"""Runs a claim's source without theorycheck, as the mathematics that it states.

A literal is the decimal written, a cast changes nothing, no integer overflows, and a constant computed at
module level has the value that it would have without rounding.
"""

import ast
import dataclasses
import functools
import math
from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace as Names
from typing import Any

import mpmath
import numpy as np
import rational
from domains import SPACES, Domain, Point

DIGITS = 100


class AssumedAwayError(Exception):
    """The point does not meet the claim's assumptions."""


class _WithoutRounding(ast.NodeTransformer):
    def visit_Import(self, node: ast.AST) -> None:
        return None

    visit_ImportFrom = visit_Import

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, float):
            return ast.Call(ast.Name("_decimal", ast.Load()), [ast.Constant(repr(node.value))], [])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if name := {ast.Div: "_divide", ast.Pow: "_power"}.get(type(node.op)):
            return ast.Call(ast.Name(name, ast.Load()), [node.left, node.right], [])
        return node


@dataclasses.dataclass
class _Relation:
    small: Any
    large: Any
    equal: bool = False

    def excess(self) -> Any:
        """By how much the worst entry fails: positive exactly when the relation is false."""
        gaps: list[Any] = []
        for small, large in np.broadcast(rational.array(self.small), rational.array(self.large)):
            if large == math.inf:
                gaps.append(-1)
            elif isinstance(small, int | Fraction) and isinstance(large, int | Fraction):
                gaps.append(abs(small - large) if self.equal else small - large)
            else:
                raise TypeError(f"a machine number reached the reference: {small!r}, {large!r}")
        return max(gaps)


@dataclasses.dataclass
class _Claim:
    function: Callable[..., Any]
    domains: dict[str, Domain]

    def changed(self, **keywords: Any) -> "_Claim":
        return _Claim(functools.partial(self.function, **keywords), self.domains)


def _assume(condition: Any) -> None:
    if not (condition.excess() <= 0 if isinstance(condition, _Relation) else condition):
        raise AssumedAwayError


_TC = Names(
    **rational.PLANNERS,
    claim=lambda exhaustive=False, **domains: lambda function: _Claim(function, domains),
    le=lambda a, b, label="": _Relation(a, b),
    ge=lambda a, b, label="": _Relation(b, a),
    eq=lambda a, b, label="": _Relation(a, b, equal=True),
    assume=_assume,
    whp=lambda trial, delta, batched=False: Names(trial=trial, delta=delta, batched=batched),
)
_GLOBALS = {
    "__name__": __name__,
    "np": rational.NUMPY,
    "math": rational.MATH,
    "scipy": rational.SCIPY,
    "json": rational.JSON,
    "float": rational.Unchanged,
    "dataclasses": dataclasses,
    "functools": functools,
    "tc": _TC,
    "spaces": SPACES,
    "_decimal": functools.cache(Fraction),
    "_divide": rational.divide,
    "_power": rational.power,
}


def _quantiles(level: Fraction) -> Names:
    """A generator whose every draw is the given quantile of its distribution."""
    return Names(
        random=lambda size=None: level,
        uniform=lambda lo, hi, size=None: lo + (hi - lo) * level,
        normal=lambda mean, deviation, size=None: mean + deviation * rational.normal_quantile(level),
        exponential=lambda mean, size=None: -mean * rational.log(1 - level),
    )


class Reference:
    """The object named ``claim`` in a source text."""

    def __init__(self, source: str) -> None:
        tree = ast.fix_missing_locations(_WithoutRounding().visit(ast.parse(source)))
        self._code = compile(tree, "<reference>", "exec")
        self._claims: dict[int, _Claim] = {}
        self.domains = self._claim(DIGITS).domains

    def _claim(self, digits: int) -> _Claim:
        if digits not in self._claims:
            namespace = dict(_GLOBALS)
            with mpmath.workdps(digits):
                exec(self._code, namespace)
            self._claims[digits] = namespace["claim"]
        return self._claims[digits]

    def _relations(self, point: Point, digits: int) -> list[_Relation]:
        try:
            with mpmath.workdps(digits):
                returned = self._claim(digits).function(**point)
        except AssumedAwayError:
            return []
        return returned if isinstance(returned, list) else [returned]

    def fails(self, point: Point, digits: int = DIGITS) -> bool:
        """Whether the claim is false here: a real excess keeps its size when the precision doubles."""
        rough = max((relation.excess() for relation in self._relations(point, digits)), default=0)
        if rough <= 0:
            return False
        fine = max((relation.excess() for relation in self._relations(point, 2 * digits)), default=0)
        return bool(1000 * abs(fine - rough) < rough)

    def magnitude(self, point: Point) -> Any:
        """The largest finite entry of any side, or 0 where the point is assumed away."""
        sides = [side for r in self._relations(point, DIGITS) for side in (r.small, r.large)]
        return max((abs(x) for side in sides for x in rational.array(side).flat if x != math.inf), default=0)

    def rate_over_delta(self, point: Point) -> float:
        """For a trial that draws one number, and fails in its tails: each tail is found by bisection."""
        with mpmath.workdps(20):
            chance = self._claim(DIGITS).function(**point)
            count = (1,) if chance.batched else ()
            rate = Fraction(0)
            for end in (0, 1):
                failing, passing = Fraction(0), Fraction(1, 2)
                while passing - failing > chance.delta / 1000:
                    tail = (failing + passing) / 2
                    if chance.trial(_quantiles(abs(end - tail)), *count).excess() > 0:
                        failing = tail
                    else:
                        passing = tail
                rate += failing
        return float(rate / chance.delta)
