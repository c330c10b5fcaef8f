"""Proving one goal: directly, or by induction on a number of iterations or on the step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from theorycheck.prover.facts import Facts
from theorycheck.prover.ledger import PREMISE, Fact
from theorycheck.prover.pool import EVERYTHING, EXTREMES, HYPOTHESIS, PLAIN
from theorycheck.prover.products import add_products
from theorycheck.prover.scalars import Condition, condition, named
from theorycheck.prover.solving import Derivation, by_real_arithmetic, is_scalar, linearly
from theorycheck.prover.tensors import (
    Entry,
    Maximum,
    Normalised,
    Sum,
    Witness,
    counts_iterations,
    is_steps,
    length,
    maximum,
)
from theorycheck.prover.terms import (
    ZERO,
    Group,
    OutOfEffort,
    Poly,
    Untraceable,
    Variable,
    as_poly,
    inner_atoms,
    is_positive,
    remembered,
)
from theorycheck.prover.tracing import Goal

_OWN = frozenset([PREMISE])


@dataclass(frozen=True)
class Argument:
    """The proof of one goal. ``derivation`` is None where its two sides are in order by their form alone.

    In an induction on ``variable`` there are two, with the ``stage`` "base" at ``start`` and then "step".
    """

    goal: Goal
    derivation: Derivation | None
    stage: str = ""
    variable: Variable | None = None
    start: Poly | None = None
    premises: Sequence[Fact] = ()
    uses: frozenset[str] = frozenset()
    """The declared range at which an induction starts."""


Case = tuple[Argument, list[Fact]]
"""A goal that is still to be derived, with what may be assumed for it."""


def argue(
    goal: Goal, assumed: Sequence[Fact], integers: dict[Variable, tuple[int, str]]
) -> list[Argument] | None:
    """The arguments that together prove a goal. Each plan gets a cheap try before any gets a dear one."""
    plans = [[(Argument(goal, None), list(assumed))], *_inductions(goal, assumed, integers)]
    atoms = inner_atoms([goal.small, goal.large])
    has_steps = any(is_steps(axis) for atom in atoms if type(atom) is Entry for axis in atom.function.axes)
    if has_steps:
        plans.reverse()
    elif not any(named(atom, "pow") for atom in atoms):
        del plans[1:]
    done: dict[int, Argument] = {}
    for reach in (PLAIN, EXTREMES, EVERYTHING):
        for plan in plans:
            for case in plan:
                if id(case) not in done and (found := _derive(*case, reach)):
                    done[id(case)] = found
                if id(case) not in done:
                    break
            else:
                return [done[id(case)] for case in plan]
    return None


def _derive(argument: Argument, assumed: list[Fact], reach: int) -> Argument | None:
    goal = argument.goal
    if condition(goal.large - goal.small, goal.strict).truth:
        return argument
    lengths = [length(index) for index in goal.indices if not is_positive(length(index))]
    excess = maximum(goal.indices, goal.small - goal.large)
    denial = Fact(
        excess,
        ">=" if goal.strict else ">",
        "the denial of the goal",
        uses=frozenset([f"{PREMISE}: the denial"]),
    )
    premises = [*assumed, *(Fact(n - 1, ">=", "there is an entry to speak of", uses=_OWN) for n in lengths)]
    is_plain = all(is_scalar(atom) for atom in excess.atoms()) and not any(
        type(atom) in (Sum, Entry) for fact in premises if not fact.is_declared for atom in fact.poly.atoms()
    )
    if is_plain and reach == EVERYTHING:
        return None
    facts = Facts(premises, denial, reach)
    derivation = None if is_plain and reach == PLAIN else linearly(facts)
    if derivation is None and (is_plain or (reach < EVERYTHING and _needs_products(facts))):
        if reach > PLAIN or not is_plain:
            add_products(facts)
        derivation = by_real_arithmetic(facts)
    return None if derivation is None else replace(argument, derivation=derivation, premises=premises)


def _needs_products(facts: Facts) -> bool:
    """Whether two quantities that are no parameters are multiplied, or one is under a root, exp or log."""
    for atom in facts.atoms:
        if named(atom, "sqrt", "exp", "log") or (type(atom) is Sum and _has_power(atom.parts[0])):
            return True
    polys = (fact.poly for fact in facts.ground if fact.source is None)
    return any(sum(abs(n) for a, n in m if not is_scalar(a)) > 1 for poly in polys for m in poly.terms)


def _has_power(poly: Poly) -> bool:
    return any(power != 1 for monomial in poly.terms for _, power in monomial)


def _inductions(
    goal: Goal, assumed: Sequence[Fact], integers: dict[Variable, tuple[int, str]]
) -> Iterator[list[Case]]:
    free = goal.small.free | goal.large.free
    for count in sorted(free & integers.keys(), key=lambda v: v.order):
        others = [fact for fact in assumed if count not in _variables(fact)]
        lowest, words = integers[count]
        try:
            if not _is_defined_from(lowest, count, goal):
                continue
            plan = _induction(goal, others, count, as_poly(lowest), 1, [Condition(count.poly - lowest)])
        except OutOfEffort:
            raise
        except Untraceable:  # something that was solved for depends on it
            continue
        yield [(replace(argument, uses=frozenset([words])), premises) for argument, premises in plan]
    for index in goal.indices:
        if is_steps(index.axis) and index in free:
            step = remembered(("induction", index), lambda: _step_variable())
            rest = tuple(other for other in goal.indices if other is not index)
            at_step = {index: step.poly}
            single = Goal(goal.small.replaced(at_step), goal.large.replaced(at_step), rest, goal.strict)
            last, exists = (
                length(index) - 1,
                Fact(length(index) - 1, ">=", "there is a step to speak of", uses=_OWN),
            )
            reads = (
                n
                for atom in inner_atoms([goal.small, goal.large])
                if type(atom) is Entry
                for n in atom.function.axes
            )
            if any(map(counts_iterations, reads)):
                inside = [Condition(step.poly), Condition(last - 1 - step.poly)]
                yield _induction(single, [*assumed, exists], step, ZERO, 1, inside)
            else:
                inside = [Condition(step.poly - 1), Condition(last - step.poly)]
                yield _induction(single, [*assumed, exists], step, last, -1, inside)


def _step_variable() -> Variable:
    step = Variable("t", "integer")
    step.least, step.whole = 0, True
    return step


def _variables(fact: Fact) -> frozenset[Variable]:
    lengths = (length(index).free for index in fact.indices)
    return fact.poly.free.union(*(guard.poly.free for guard in fact.guards), *lengths)


def _is_defined_from(lowest: int, count: Variable, goal: Goal) -> bool:
    """Whether each divisor and base keeps its sign at every count, and not only at those that are assumed."""
    polys = _with_bodies([goal.small, goal.large], count)
    atoms = inner_atoms(polys)
    monomials = (m for poly in (*polys, *(part for atom in atoms for part in atom.parts)) for m in poly.terms)
    divisors = [a.parts[0] if type(a) is Group else a.poly for m in monomials for a, power in m if power < 0]
    bases = [atom.parts[0] for atom in atoms if named(atom, "pow")]
    shifted = {count: count.poly + max(lowest, 0)}
    return all(
        is_positive(poly.replaced(shifted), or_zero)
        for group, or_zero in ((divisors, False), (bases, True))
        for poly in group
        if count in poly.free
    )


def _with_bodies(polys: list[Poly], count: Variable) -> list[Poly]:
    """Some polynomials, and what each maximum or distribution in them that moves with a count is made of."""
    found = list(polys)
    for poly in found:
        for entry in (atom for atom in inner_atoms([poly]) if type(atom) is Entry and count in atom.free):
            function = entry.function.maximum if isinstance(entry.function, Witness) else entry.function
            if isinstance(function, Maximum):
                indices = [Variable("", "bound", index.axis).poly for index in function.indices]
                found.append(function.at(entry.parts, indices))
            elif isinstance(function, Normalised):
                found.append(
                    function.weight(*entry.parts[:-1], Variable("", "bound", function.axes[-1]).poly)
                )
    return found


def _induction(
    goal: Goal, assumed: list[Fact], count: Variable, start: Poly, direction: int, inside: list[Condition]
) -> list[Case]:
    """The goal at ``start``, and the goal one step on from any value ``inside`` at which it holds.

    Nothing that is assumed may depend on the variable, or the hypothesis would not follow.
    """

    def at(value: Poly) -> Goal:
        return replace(
            goal, small=goal.small.replaced({count: value}), large=goal.large.replaced({count: value})
        )

    if any(count in length(index).free for index in goal.indices):
        raise Untraceable("the length of an axis depends on the variable of an induction")
    held = tuple(index for index in goal.indices if index in (goal.large - goal.small).free)
    if not all(is_positive(length(index)) for index in goal.indices if index not in held):
        raise Untraceable("an axis of the goal may be empty")
    hypothesis = Fact(
        goal.large - goal.small, ">" if goal.strict else ">=", HYPOTHESIS, held, tuple(inside), _OWN
    )
    ranges = [Fact(test.poly, ">=", "the range of the induction", uses=_OWN) for test in inside]
    return [
        (Argument(at(start), None, "base", count, start), assumed),
        (Argument(at(count.poly + direction), None, "step", count, start), [*assumed, hypothesis, *ranges]),
    ]
