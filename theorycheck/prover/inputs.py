"""A claim's inputs as symbols, with their declared ranges as assumptions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.exact.copying import Copier
from theorycheck.exact.number import simple_fraction
from theorycheck.exact.outside import Origin
from theorycheck.kernels.moves import INTEGER, SIMPLEX, VERTEX
from theorycheck.prover import arithmetic as a
from theorycheck.prover import models
from theorycheck.prover.ledger import as_fact, current
from theorycheck.prover.tables import Table, as_axis, build, scalar
from theorycheck.prover.tensors import Function
from theorycheck.prover.terms import Untraceable, Variable, as_poly, remembered
from theorycheck.spaces import library
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.formulas import formula
from theorycheck.spaces.space import Block, Space

Given = Mapping[Any, int]
"""Values for some sizes, by name, and for some integer inputs, by the number of their block."""

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
)


def latex_name(name: str) -> str:
    """A Python name as a symbol: ``pi_ref`` as π with a subscript, ``Q1`` as Q₁, ``P_hat`` as P̂."""
    stem, _, suffix = re.sub(r"(?<=[A-Za-z])(\d+)$", r"_\1", name.strip("_")).partition("_")
    if stem in _GREEK.split():
        stem = f"\\{stem}"
    elif len(stem) != 1:
        stem = rf"\mathit{{{stem}}}"
    if suffix in ("hat", "tilde", "bar"):
        return rf"\{suffix}{{{stem}}}"
    suffix = suffix.replace("_", r"\,")
    if suffix and not suffix.isdigit():
        suffix = rf"\mathrm{{{suffix}}}"
    return f"{stem}_{{{suffix}}}" if suffix else stem


@dataclass
class Symbols:
    """The variables and functions of one reading of a domain.

    What is not ``given`` may be anything. ``lengths`` has the variable of each such size. ``blocks`` has what
    stands for each block of the domain, and ``words`` its name in the claim. The ``natural`` inputs are taken
    to be at least 0. ``options`` has the values of each block that picks one of some choices.
    """

    domain: Domain
    given: Given
    sizes: dict[str, Any] = field(default_factory=dict)
    lengths: dict[str, Variable] = field(default_factory=dict)
    natural: list[str] = field(default_factory=list)
    words: dict[int, str] = field(default_factory=dict)
    blocks: dict[int, Variable | Function] = field(default_factory=dict)
    options: dict[int, list[Any]] = field(default_factory=dict)

    def inputs(self, copier: Copier) -> dict[str, Any]:
        """The arguments of the claim, with their ranges assumed in the current ledger."""
        for axis, (lo, hi) in self.domain.ranges.items():
            self.sizes[axis] = self.given[axis] if axis in self.given else self._size(axis, lo, hi)
        self.gamma = self._discount()
        self._next = 1
        return {name: self._input(name, name, space, copier) for name, space in self.domain.spaces.items()}

    def _variable(self, name: str, role: str, **nature: Any) -> Variable:
        def make() -> Variable:
            variable = Variable(name, role)
            vars(variable).update(nature)
            return variable

        return remembered((role, name, nature.get("key")), make)

    def _size(self, axis: str, lo: int, hi: int) -> Table:
        size = self._variable(
            latex_name(axis), "horizon" if axis == "H" else "size", least=1, whole=True, key=axis
        )
        self.lengths[axis], table = size, scalar(size.poly, "int")
        if lo > 1:
            _declare(a.greater_equal(table, lo), f"{axis} ≥ {lo}", size=True)
        _declare(a.less_equal(table, hi), f"{axis} ≤ {hi}", size=True)
        return table

    def _discount(self) -> Table:
        block = self.domain.blocks[0]
        if not self.domain.has_gamma:
            return scalar(as_poly(_end(block.hi, 0)))
        self.blocks[0] = gamma = self._variable(r"\gamma", "scalar", least=0, most=1, open=True)
        self._declare_range(scalar(gamma.poly), block, "γ")
        return scalar(gamma.poly)

    def _input(self, name: str, path: str, space: Space, copier: Copier) -> Any:
        """``name`` is for formulas. ``path`` tells this input from every other, as ``task.bonus`` does."""
        if space.recipe is not None:
            parts = space.recipe.fields.items()
            fields = {
                key: self._input(name if len(parts) == 1 else key, f"{path}.{key}", part, copier)
                for key, part in parts
            }
            return space.recipe.call(copier.copy(space.recipe.constructor, Origin(name)), fields)
        if getattr(space.build, "__module__", None) != library.__name__:
            raise Untraceable(f"the space of {name} builds its values by code of its own")
        first, self._next = self._next, self._next + len(space.blocks)
        if space.given:
            return self._given(name, path, space, first, copier)
        tables = [self._block(name, path, b) for b in range(first, self._next)]
        if len(tables) == 1:
            return tables[0]
        if not tables:
            return space.build([], self.sizes, self.gamma)
        if space.carries_gamma:
            return models.Discounted(*tables, self.gamma)  # type: ignore[call-arg]
        return models.Episodic(*tables, self.sizes["H"])  # type: ignore[call-arg]

    def _given(self, name: str, path: str, space: Space, b: int, copier: Copier) -> Any:
        """One of the values that the claim lists. Each is a reading of its own."""
        if not space.blocks:
            return copier.stated({name: space.constant})[name]
        places = range(int(space.blocks[0].hi) + 1)
        self.words[b], self.options[b] = path, [space.build([np.array(float(i))], {}, 0.0) for i in places]
        return copier.stated({name: self.options[b][self.given[b]]})[name]

    def _block(self, owner: str, path: str, b: int) -> Any:
        block = self.domain.blocks[b]
        lengths = [as_axis(formula(n).at(self.sizes) if isinstance(n, str) else n) for n in block.axes]
        field_name = block.name.rpartition(".")[2] if len(self._siblings(b)) > 1 else ""
        words = self.words[b] = f"{path}.{field_name}" if field_name else path
        name = self._fresh(latex_name(field_name or owner), b)
        if b in self.given:
            return self.given[b]
        if not lengths:
            role = "integer" if block.kind == INTEGER else "scalar"
            variable = self.blocks[b] = self._variable(name, role, whole=block.kind == INTEGER, key=b)
            if block.kind == INTEGER and not (block.lo_size or block.hi_size):
                current.ledger.integers[variable] = int(block.lo), f"{words} ≥ {block.lo:.15g}"
            if block.kind == INTEGER and block.lo >= 0 and not block.lo_size:
                variable.least = 0  # so that γ to the power k + 1 is γ times γ to the power k
                self.natural.append(words)
            table = scalar(variable.poly, "int" if block.kind == INTEGER else "real")
        else:
            table = self._function(name, b, lengths)
        if block.kind == SIMPLEX and block.lo > 0:
            tests = a.greater_equal(table, scalar(as_poly(_end(block.lo, -1))))
            _declare(tests, f"{words} ≥ {block.lo:.15g}", size=True)  # there is room for only so many
        elif block.kind < SIMPLEX:
            self._declare_range(table, block, words)
        return table

    def _siblings(self, b: int) -> tuple[Block, ...]:
        """The blocks of the innermost space that has this one."""
        start = 1
        for leaf in (
            part for space in self.domain.spaces.values() for part in space.within() if not part.recipe
        ):
            start += len(leaf.blocks)
            if b < start:
                return leaf.blocks
        return ()

    def _fresh(self, name: str, b: int) -> str:
        while any(other.name == name for key, other in self.blocks.items() if key != b):
            name += "'"
        return name

    def _function(self, name: str, b: int, lengths: list[Any]) -> Table:
        block, axes = self.domain.blocks[b], tuple(map(as_poly, lengths))
        if block.kind == VERTEX:
            nature: dict[str, Any] = {"target": axes[-1]}
            axes, lengths = axes[:-1], lengths[:-1]
        else:
            nature = {"law": block.kind == SIMPLEX, "positive": block.kind == SIMPLEX and block.lo > 0}
        function = self.blocks[b] = remembered(
            ("input", b, axes, nature.get("target")), lambda: Function(name, axes, **nature)
        )
        table = build(
            lengths, lambda indices: function(*indices), "int" if block.kind in (INTEGER, VERTEX) else "real"
        )
        if function.law and isinstance(lengths[-1], int):
            table = models.summing_to_one(table)
        return table

    def _declare_range(self, table: Table, block: Block, words: str) -> None:
        is_count = table.kind == "int" and not table.ndim
        for side, text, end, sign in ((-1, block.lo_size, block.lo, "≥"), (1, block.hi_size, block.hi, "≤")):
            bound: Any = formula(text).at(self.sizes) if text else scalar(as_poly(_end(end, side)))
            # An end that closes in as a size grows caps that size, once anything holds the other end.
            signs = formula(text).signs.values() if text else ()
            caps = -side in signs if signs else is_count and side > 0
            text = text or f"{end:.15g}"
            if block.scaled and end:
                horizon = self.sizes["H"] if self.domain.episodic else a.divide(1, a.subtract(1, self.gamma))
                bound = a.multiply(bound, horizon)
                number = None if self.domain.episodic else bound.entries()[0].number  # H differs by reading
                text = "the horizon" if number is None else f"{float(number):.15g}"
            test = (a.less_equal if side > 0 else a.greater_equal)(table, bound)
            _declare(test, f"{words} {sign} {text}", size=caps)


def _end(end: float, outwards: int) -> Fraction:
    """An end of a declared range. One that may have been rounded is moved outwards past any such rounding."""
    if (simple := simple_fraction(float(end))) is not None:
        return simple
    if not outwards:
        raise Untraceable(f"the discount {end!r} may have been rounded")
    return Fraction(f"{end + outwards * abs(end) * 1e-9:.11e}")


def _declare(tests: Table, words: str, size: bool = False) -> None:
    """Assume a range.

    One that bounds a ``size`` is noted as such, since a proof that needs it is narrower.
    """
    if size:
        current.ledger.size_bounds.add(words)
    for test in tests.entries():
        if test.truth is not True:
            current.ledger.assumed.append(as_fact(test, f"the declared range, {words}", tests.slots, words))
