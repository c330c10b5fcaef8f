"""What a defining equation is written with: unknown tables, the equations that they solve, and sequences."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theorycheck.prover import arithmetic as a
from theorycheck.prover import models, scalars
from theorycheck.prover.indexing import as_shape, broadcast_to, identity
from theorycheck.prover.ledger import ASSUMED, AssumedAway, Fact, NeedsSize, as_fact, current
from theorycheck.prover.tables import (
    Table,
    aligned,
    as_axis,
    as_conditions,
    as_table,
    build,
    entrywise,
    need,
    scalar,
)
from theorycheck.prover.tensors import Entry, Function, Maximum
from theorycheck.prover.terms import ZERO, Poly, Untraceable, Variable, as_poly, remembered

_MOST_UNROLLED = 12


def _parts(x: Any) -> list[Any]:
    """The tables and plain values that an argument consists of."""
    if isinstance(x, models.Model):
        return [as_table(getattr(x, name)) for name in x.FIELDS]
    return [x]


def _key(data: tuple[Any, ...]) -> Hashable:
    if _changes_by_turn(data):
        raise Untraceable("it solves for something that changes in each turn of a loop")
    parts = [part for x in data for part in _parts(x)]
    return tuple((x.axes, x.kind, *x.entries()) if type(x) is Table else x for x in parts)


def _scalars(data: tuple[Any, ...]) -> frozenset[Variable]:
    tables = [part for x in data for part in _parts(x) if type(part) is Table]
    return frozenset(v for table in tables for poly in table.polys() for v in poly.free if v.role != "slot")


def _changes_by_turn(data: tuple[Any, ...]) -> bool:
    return any(v.role == "loop" for v in _scalars(data))


def _table(function: Function, shape: Any) -> Table:
    return build(
        as_shape(shape), lambda indices: function(*indices), "real" if function.target is None else "int"
    )


@dataclass(eq=False)
class Ball(Function):
    """Every distribution within some distance of each row of ``centre``, along a first axis of its own.

    That axis stands for infinitely many, which is sound as each minimum over it is attained. Its first member
    is the centre. A concrete case needs only the ``minimisers``: for each, a function and its arguments.
    """

    centre: Any = None
    facts: list[Fact] = field(default_factory=list)
    minimisers: dict[Hashable, tuple[Callable[..., Any], tuple[Any, ...]]] = field(default_factory=dict)

    def __call__(self, *indices: Poly) -> Poly:
        return self.centre.at(indices[1:]) if indices[0] == ZERO else super().__call__(*indices)


class Let:
    """The words of a definition. A ``kernel`` is the real function, and ``data`` are its arguments."""

    exp, log, sqrt = staticmethod(a.exp), staticmethod(a.log), staticmethod(a.sqrt)
    minimum, maximum, where = staticmethod(a.minimum), staticmethod(a.maximum), staticmethod(a.where)
    real, reals = staticmethod(models.as_real), staticmethod(models.as_reals)
    count, distributions = staticmethod(models.as_count), staticmethod(models.as_distributions)
    model, broadcast_to = staticmethod(models.as_model), staticmethod(broadcast_to)

    def refuse(self, what: str) -> Any:
        """End the attempt at a use of the function that the definition does not cover."""
        raise Untraceable(f"the prover has no definition of {what}")

    def assume(self, condition: Any) -> None:
        """Take a condition to hold at every entry."""
        table, words = as_conditions(as_table(condition)), f"{ASSUMED} {current.ledger.line()}"
        for test in table.entries():
            if test.truth is False and table.is_numbered:
                raise AssumedAway
            current.ledger.assumed.append(as_fact(test, words, table.slots, words))

    def at_most(self, small: Any, large: Any) -> Table:
        """The condition of the relation that has these very sides, which is being assumed."""
        ledger, sides = current.ledger, {id(small), id(large)}
        ledger.unassumed = [made for made in ledger.unassumed if {id(made.lhs), id(made.rhs)} != sides]
        return a.less_equal(*aligned(small, large))

    def require(self, condition: Any, words: str) -> None:
        """What the function checks of its arguments. It has to be proved, at every entry."""
        need(as_table(condition), words)

    def is_episodic(self, mdp: Any) -> bool:
        return isinstance(mdp, models.Episodic)

    def discounted(self, mdp: Any) -> Any:
        mdp = models.as_model(mdp)
        return self.refuse("this function on a finite horizon") if self.is_episodic(mdp) else mdp

    def call(self, function: Any, *args: Any, **options: Any) -> Any:
        """Another function, by its definition."""
        return function.defined_by[0](self, *args, **options)

    def actions(self, policy: Any) -> Any:
        table = as_table(policy)
        return table if table.kind == "int" and table.ndim == 1 else self.refuse("this form of a policy")

    def filled(self, table: Table, name: str) -> Any:
        """The table, which must not be empty."""
        for length in table.shape:
            need(a.greater_equal(length, 1), f"{name} has an entry")
        return table

    def whole(self, x: Any) -> Any:
        table = as_table(x)
        return table if table.kind == "int" else self.refuse("counts that are not integers")

    def one_hot(self, actions: Table, count: Any) -> Any:
        need(a.greater_equal(actions, 0), "an action that is not negative")  # as an index may be
        return identity(count)[actions]  # type: ignore[index]

    def unknown(
        self,
        name: str,
        shape: Any,
        kernel: Callable[..., Any],
        *data: Any,
        law: bool = False,
        target: Any = None,
    ) -> Any:
        """The table that ``kernel(*data)`` gives. Only what `define` says of it is known.

        It may be a ``law`` over its last axis, or hold indices of an axis of length ``target``.
        """
        axes, data = (
            tuple(map(as_poly, as_shape(shape))),
            tuple(x.copy() if type(x) is Table else x for x in data),
        )

        def make() -> Function:
            function = Function(name, axes, law=law, free=_scalars(data))
            function.target = None if target is None else as_poly(as_axis(target))
            function.computed = lambda concrete: kernel(*map(concrete.argument, data))
            return function

        function = remembered((kernel.__code__, axes, _key(data)), make)
        table = _table(function, shape)
        return models.summing_to_one(table) if law and isinstance(table.axes[-1], int) else table

    def define(self, left: Table, right: Any, why: str, about: Table | None = None) -> None:
        """State that two tables are equal, wherever that entry of ``about`` (or ``left``) comes up."""
        about = left if about is None else about
        gaps = a.subtract(left, broadcast_to(right, left.shape))
        for entry, gap in zip(about.entries(), gaps.entries(), strict=True):
            if type(entry.atom) is not Entry:
                raise Untraceable("a definition is not about an unknown")
            equation = entry.atom.parts, Fact(gap, "==", why, tuple(about.slots))
            if equation not in entry.atom.function.equations:
                entry.atom.function.equations.append(equation)

    def named(self, name: str, table: Table, why: str = "") -> Any:
        """The same table, under a name that a proof can use."""
        atom = table.entries()[0].atom
        if type(atom) is Entry and isinstance(atom.function, Maximum):
            atom.function.name = atom.function.name or name
            return table
        if _changes_by_turn((table,)):
            return table
        axes = tuple(map(as_poly, table.axes))
        function = remembered(
            ("named", _key((table,))), lambda: Function(name, axes, free=_scalars((table,)))
        )
        function.spelt_out = table.copy()
        self.define(_table(function, table.shape), table, why or f"the definition of ${name}$")
        return _table(function, table.shape)

    def label(self, table: Table, default: str) -> str:
        """The name of the input that a table is made from, if it is just one."""
        atoms = table.entries()[0].atoms()
        if len(atoms) == 1 and scalars.named(atoms[0], "same"):
            atoms = [atom for part in atoms[0].parts for atom in part.atoms() if type(atom) is Entry]
        return atoms[0].function.name or default if len(atoms) == 1 and type(atoms[0]) is Entry else default

    def policy(self, mdp: Any, policy: Any) -> Any:
        """Probabilities in the shape of the rewards, from any form that `as_policy` takes."""
        table = as_table(policy)
        states = mdp.r.axes[:-1]
        if table.kind == "int" and table.axes in (states, states[-1:]):
            table = self.one_hot(table, mdp.A)
        elif table.kind != "real" and table.ndim == 2 and self.is_episodic(mdp):
            raise NeedsSize("a table of integers is read as actions where H = S = A, and otherwise is not")
        elif table.axes in (mdp.r.axes, mdp.r.axes[-2:]):
            table = models.as_distributions(table, "the policy")
        else:
            raise NeedsSize("a policy has the right shape only at some sizes")
        return broadcast_to(table, mdp.r.shape)

    def plogp(self, p: Table) -> Any:
        """p·log p, which is 0 where p is."""
        return entrywise(lambda x: x * scalars.log(x), [p], "real")

    def endless(self) -> Any:
        """The length of an iteration that could go on for ever."""

        def make() -> Variable:
            length = Variable(r"\infty", "endless")
            length.least, length.whole = 2, True
            return length

        return scalar(remembered("endless", make).poly, "int")

    def steps(self, name: str, kernel: Callable[..., int], *data: Any) -> Any:
        """How many steps ``kernel(*data)`` says that an iteration takes. Nothing else is known of that."""

        def make() -> Variable:
            count = Variable(name, "iterations")
            count.least, count.whole = 0, True
            count.stands_for = lambda concrete: kernel(*map(concrete.argument, data))
            return count

        return scalar(remembered((kernel.__code__, _key(data)), make).poly, "int")

    def iterates(
        self,
        name: str,
        first: Table,
        step: Callable[[Any], Any],
        count: Any,
        kernel: Callable[..., Any],
        *data: Any,
    ) -> Any:
        """``first`` and the next ``count`` iterates, along a new first axis. ``step`` takes such a stack too.

        ``kernel(n, *data)`` gives the first n + 1.
        """
        count = models.as_count(count, "steps")
        if type(count) is not Table and count <= _MOST_UNROLLED:
            stack = [first]
            for _ in range(count):
                stack.append(step(stack[-1]))
            return as_table(stack)
        length = self.endless()
        function = self.unknown(name, (length, *first.shape), kernel, length - 1, *data)
        self.define(function[0], first, "the first iterate")
        self.define(function[1:], step(function)[:-1], "one step of the iteration")
        return function[: count + 1]

    def least_mean(
        self, P: Table, V: Table, sigma: Table, divergence: str, kernel: Callable[..., Any]
    ) -> Any:
        """The least qV over the distributions q within σ of each row of ``P``.

        ``V`` may have leading axes, which the result then has too. ``kernel(P, V, sigma, divergence)`` gives
        such a q for each row.
        """
        if divergence not in ("tv", "chi2", "kl"):
            self.refuse(f"the divergence {divergence!r}")

        def make() -> Ball:
            size = Variable("U", "ball")
            size.least, size.whole = 1, True
            axes = (size.poly, *map(as_poly, P.axes))
            ball = Ball(r"\tilde{P}", axes, law=True, free=_scalars((P, sigma)), centre=P.copy())
            size.stands_for = ball
            if divergence == "tv":
                members = _table(ball, [scalar(n, "int") for n in axes])
                slack = a.subtract(a.multiply(2, sigma), a.total(a.absolute(a.subtract(members, P)), -1))
                why = "it lies in the uncertainty set"
                ball.facts = [Fact(x, ">=", why, tuple(slack.slots)) for x in slack.entries()]
            return ball

        if not isinstance(P.axes[-1], Poly):
            self.refuse("an uncertainty set at given sizes")
        ball = remembered(("ball", divergence, _key((P, sigma))), make)
        ball.minimisers[_key((V,))] = kernel, (P.copy(), V.copy(), sigma, divergence)
        current.ledger.assumed += [fact for fact in ball.facts if fact not in current.ledger.assumed]
        members = _table(ball, [scalar(n, "int") for n in ball.axes])
        spread = V[(..., *[None] * P.ndim, slice(None))]  # type: ignore[index]
        return a.least(a.total(a.multiply(members, spread), -1), V.ndim - 1)


def shrinking_part(matrix: Table) -> Table:
    """W, for a matrix I − W. It has an inverse if W ≥ 0 and the rows or columns of W sum to less than 1."""
    if matrix.ndim != 2 or matrix.axes[0] != matrix.axes[1]:
        raise Untraceable("the prover inverts only one square matrix at a time")
    W = a.subtract(identity(matrix.shape[0]), matrix)
    rows, columns = a.total(W, 1), a.total(W, 0)
    sums = columns if all(len(x.terms) <= 1 and not x.height for x in columns.entries()) else rows
    need(a.greater_equal(W, 0), "a matrix I − W with W ≥ 0")
    need(a.less(sums, 1), "a matrix I − W whose W shrinks")
    return W


def linear_solution(matrix: Any, b: Any) -> Table:
    """``solve(I − W, b)``."""
    matrix, b = models.as_reals(matrix), models.as_reals(b)
    if b.ndim != 1 or matrix.axes != b.axes * 2:
        raise Untraceable("the prover solves only one square linear system at a time")
    W = shrinking_part(matrix)
    x = Let().unknown("x", b.shape, _solve, matrix, b)
    Let().define(x, a.add(b, a.matmul(W, x)), "the linear system")
    return x


def _solve(matrix: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrix, b)
