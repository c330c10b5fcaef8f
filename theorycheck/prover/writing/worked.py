"""A written proof as it applies to one concrete case: only the cases that it falls in, with their numbers.

The paragraphs are those of `paragraphs`. A line also has a ``left_value``, a ``value`` and a ``slack``, and
says whether it ``holds``. Only a fact that is drawn from supposing the claim false may not.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theorycheck.prover.attempt import Reading
from theorycheck.prover.certificates import Certificate
from theorycheck.prover.concrete import Concrete
from theorycheck.prover.goals import Argument
from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters
from theorycheck.prover.solving import Derivation, Tree
from theorycheck.prover.tensors import Function
from theorycheck.prover.terms import Poly, added, product
from theorycheck.prover.tracing import Goal, Path
from theorycheck.prover.writing.chains import Chain
from theorycheck.prover.writing.latex import Scope, is_minimum, parted
from theorycheck.prover.writing.notation import Notation, listed
from theorycheck.prover.writing.paragraphs import Writer, notation_for
from theorycheck.prover.writing.phrases import Phrases
from theorycheck.prover.writing.regions import Region
from theorycheck.prover.writing.rows import Row, from_ring

_MOST_SHOWN = 24  # numbers in a function's table: nobody checks a line by hand against more


def worked(reading: Reading, path: Path, concrete: Concrete) -> dict[str, Any]:
    """The ``opening`` that names the symbols, their values, and the ``paragraphs`` of one path's proof."""
    parts = [part for part in reading.parts if part.path is path and not part.need]
    notation = notation_for(reading, parts)
    writer = _Worker(notation, Phrases(notation), concrete=concrete)
    writer.write(Reading(reading.given, reading.paths), parts)  # without the side conditions
    symbols = [_symbol(function, notation, concrete) for function in notation.introduced()]
    return {
        "opening": " ".join(notation.sentences),
        "symbols": [symbol for symbol in symbols if symbol],
        "paragraphs": writer.paragraphs,
    }


@dataclass
class _Worker(Writer):
    concrete: Concrete = field(kw_only=True)
    has_chain: bool = False
    """Whether the present goal has one, and so already shows its two sides."""

    def goal(self, found: Sequence[Argument], reverse: Sequence[Argument]) -> bool:
        self.has_chain = False
        number, does_for_reverse = self.number, super().goal(found, reverse)
        if (self.number == number or not self.has_chain) and self._is_reached(found[-1]):
            self._sides(found[-1].goal)
        return does_for_reverse

    def argument(self, argument: Argument, depth: int, is_equation: bool) -> bool:
        if not self._is_reached(argument):
            self.say(depth, "This example does not reach this part of the proof.")
            return False
        if argument.stage == "step" and argument.variable is not None:
            self.say(depth, f"Here {self._equals(argument.variable.poly, {})}.")
        return super().argument(argument, depth, is_equation)

    def regions(self, shown: Sequence[Region], derivation: Derivation, depth: int) -> None:
        region = next((r for r in shown if all(map(self.concrete.meets, r.conditions))), None)
        if region is None:
            self.say(depth, "This example lies at the end of a range, and that proof is left out.")
            return
        if tests := [test for test in region.conditions if test not in region.boundary()]:
            self.say(depth, f"Here {self.phrases.region_tests(region, tests)}.")
        self.tree(region.tree, region, derivation, depth, {})

    def tree(self, tree: Tree, region: Region, derivation: Derivation, depth: int, scope: Scope) -> None:
        if isinstance(tree, Certificate):
            super().tree(tree, region, derivation, depth, scope)
            return
        scope = self.introduce([tree.condition.poly], depth, scope)
        is_met = self.concrete.meets(tree.condition)
        test = tree.condition if is_met else tree.condition.negated()
        self.say(depth, f"Of two cases, this example has {self.phrases.tests([test], scope)}.")
        self.tree(tree.then if is_met else tree.otherwise, region, derivation, depth, scope)

    def introduce(self, polys: Iterable[Poly], depth: int, scope: Scope) -> Scope:
        inner = super().introduce(polys, depth, scope)
        if found := [self._equals(atom.poly, inner) for atom in inner if atom not in scope]:
            self.say(depth, f"Here {listed(found)}.")
        return inner

    def chain(self, chain: Chain, parameters: Parameters, depth: int, scope: Scope) -> None:
        super().chain(chain, parameters, depth, scope)
        self.has_chain = True
        turn = -1 if self.notation.printer.looks_negative(chain.start, parameters) else 1
        rows = [_as_poly(row, parameters) * turn for row in (chain.start, *(row for _, row in chain.lines))]
        steps = list(itertools.pairwise(rows))
        if chain.solved is not None:
            steps.append((rows[0], _as_poly(chain.solved, parameters) * turn))
        lines = self.paragraphs[-1]["lines"]
        for line, (before, after) in zip(lines[len(lines) - len(steps) :], steps, strict=True):
            self._measure(line, before, after)

    def fact(self, fact: Fact, scope: Scope) -> None:
        if not all(map(self.concrete.meets, fact.guards)):  # it is about another case
            return
        super().fact(fact, scope)
        line, (plus, minus) = self.paragraphs[-1]["lines"][-1], parted(fact.poly)
        self._measure(line, *((minus, plus) if line["sign"] == "<=" else (plus, minus)))

    def _is_reached(self, argument: Argument) -> bool:
        return all(map(self.concrete.is_true, argument.premises))

    def _measure(self, line: dict[str, Any], left: Poly, right: Poly) -> None:
        gap = self._value(right - left, left, right)
        slack = {"<=": gap, "==": -abs(gap)}.get(line["sign"], -gap)
        line |= {"left_value": self._value(left), "value": self._value(right), "slack": slack}
        line["holds"] = slack > 0 if line["sign"] == ">" else slack >= 0

    def _value(self, poly: Poly, *others: Poly) -> float:
        """A value, which is 0 if it is within the rounding of its own terms, or of those of ``others``."""
        x, rounding = self.concrete.value(poly), sum(map(self.concrete.allowance, (poly, *others)))
        return 0.0 if abs(x) <= rounding else float(x)

    def _equals(self, poly: Poly, scope: Scope) -> str:
        return f"${self.notation.printer.poly(poly, scope)} = {self.concrete.whole(poly)}$"

    def _sides(self, goal: Goal) -> None:
        """The two sides of a goal, at its tightest entry."""
        value, places = self.concrete.value, self.concrete.every(goal.indices)
        if sides := [(float(value(goal.small, at)), float(value(goal.large, at))) for at in places]:
            small, large = min(sides, key=lambda pair: pair[1] - pair[0])
            where = "At the tightest entry" if len(sides) > 1 else "Here"
            slack = "" if math.isclose(small, large, rel_tol=1e-7) else f", a slack of {large - small:.3g}"
            self.say(0, f"{where} the sides are {small:.4g} and {large:.4g}{slack}.")


def _as_poly(row: Row, parameters: Parameters) -> Poly:
    return added(
        product(monomial) * from_ring(ratio.top, parameters) * from_ring(ratio.bottom, parameters) ** -1
        for monomial, ratio in row.items()
    )


def _symbol(function: Function, notation: Notation, concrete: Concrete) -> dict[str, Any] | None:
    """A function's table, unless it is too long to be of use."""
    if any(axis is None for axis in function.axes):
        return None
    indices, scope = notation.printer.bind({}, function.axes)
    places = list(concrete.every(indices))
    if not 0 < len(places) <= _MOST_SHOWN:
        return None
    parts = [index.poly for index in indices]
    turn = -1 if is_minimum(function) else 1  # its name is that of the minimum
    table = np.array([turn * float(concrete.value(function(*parts), at)) for at in places])
    return {
        "name": notation.printer.at(notation.name(function), function, parts, scope),
        "indices": [scope[index] for index in indices],
        "value": table.reshape([k + 1 for k in places[-1].values()]).tolist(),
    }
