"""Formulas that carry their values, so that a lesson cannot show one thing and compute another.

Each operation here writes its LaTeX and does its arithmetic. A lesson supplies only the `given` symbols, and
a dropped assumption changes only those. Tables are read at named indices, as in P(s′ | s, a).
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from theorycheck.engine.lessons import Line, Symbol

_ORDER = ("s", "a", "s'", "a'", "y", "y'", "k", "n")

# How firmly a formula holds together. An open one, such as a sum over s, takes in every factor to its right.
_SUM, _OPEN, _PRODUCT, _ATOM = range(4)


class Term:
    """``value`` has an axis for each of the ``indices``. ``symbols`` has those in ``latex``, by name."""

    def __init__(
        self, latex: str, value: Any, indices: tuple[str, ...], symbols: Mapping[str, Symbol], binding: int
    ) -> None:
        self.latex, self.value, self.indices = latex, value, indices
        self.symbols, self.binding = symbols, binding

    def over(self, indices: Sequence[str]) -> Any:
        """The value with an axis for each of some indices, which include its own."""
        if not self.indices:
            return self.value
        moved = self.value.transpose([self.indices.index(i) for i in indices if i in self.indices])
        return moved[tuple(slice(None) if i in self.indices else None for i in indices)]

    def written(self, binding: int) -> str:
        """The LaTeX, in brackets unless it holds together this firmly."""
        return self.latex if self.binding >= binding else f"({self.latex})"

    def __add__(self, other: "Term | int") -> "Term":
        b = _term(other)
        return _made(f"{self.latex} + {b.latex}", _SUM, lambda x, y: x + y, self, b)

    def __sub__(self, other: "Term | int") -> "Term":
        b = _term(other)
        return _made(f"{self.latex} - {b.written(_OPEN)}", _SUM, lambda x, y: x - y, self, b)

    def __mul__(self, other: "Term") -> "Term":
        latex = rf"{self.written(_PRODUCT)}\,{other.written(_OPEN)}"
        return _made(latex, _OPEN if other.binding == _OPEN else _PRODUCT, lambda x, y: x * y, self, other)

    def __truediv__(self, other: "Term | int") -> "Term":
        b = _term(other)
        return _made(rf"\frac{{{self.latex}}}{{{b.latex}}}", _PRODUCT, lambda x, y: x / y, self, b)

    def __pow__(self, other: "Term | int") -> "Term":
        b = _term(other)
        return _made(f"{self.written(_ATOM)}^{{{b.latex}}}", _PRODUCT, lambda x, y: x**y, self, b)

    def __rsub__(self, other: int) -> "Term":
        return _term(other) - self

    def __rmul__(self, other: int) -> "Term":
        return _term(other) * self

    def __rtruediv__(self, other: int) -> "Term":
        return _term(other) / self

    def __neg__(self) -> "Term":
        return _made(f"-{self.written(_OPEN)}", _SUM, lambda x: -x, self)

    def __abs__(self) -> "Term":
        return _made(f"|{self.latex}|", _ATOM, lambda x: abs(x), self)


class Named(Term):
    """A symbol at its own indices. A call reads it at others, as in ``V("s'")``."""

    def __init__(self, stem: str, meaning: str, body: Term, is_law: bool = False) -> None:
        self.stem, self.is_law = stem, is_law
        name = self._at(body.indices)
        symbol = Symbol(name, meaning, body.value, body.indices, body.latex)
        super().__init__(name, body.value, body.indices, {**body.symbols, name: symbol}, _ATOM)

    def __call__(self, *indices: str) -> Term:
        return Term(self._at(indices), self.value, indices, self.symbols, _ATOM)

    def _at(self, indices: Sequence[str]) -> str:
        if self.is_law:
            return rf"{self.stem}({indices[-1]} \mid {', '.join(indices[:-1])})"
        return f"{self.stem}({', '.join(indices)})" if indices else self.stem


def given(stem: str, value: Any, meaning: str, indices: str = "", *, law: bool = False) -> Named:
    """A symbol with its value. A ``law`` is a distribution of its last index, given the others."""
    return Named(stem, meaning, Term("", value, tuple(indices.split()), {}, _ATOM), law)


def defined(stem: str, body: Term, meaning: str) -> Named:
    """A symbol that stands for a formula."""
    return Named(stem, meaning, body)


def sqrt(x: Term) -> Term:
    return _made(rf"\sqrt{{{x.latex}}}", _PRODUCT, np.sqrt, x)


def exp(x: Term) -> Term:
    return _made(rf"\exp({x.latex})", _PRODUCT, np.exp, x)


def log(x: Term) -> Term:
    return _made(rf"\log {x.latex}" if x.binding == _ATOM else rf"\log({x.latex})", _OPEN, np.log, x)


def smaller(x: Term, y: Term) -> Term:
    return _made(rf"\min({x.latex}, {y.latex})", _PRODUCT, np.minimum, x, y)


def total(indices: str, body: Term) -> Term:
    return _reduced(r"\sum", np.sum, indices, body)


def largest(indices: str, body: Term) -> Term:
    return _reduced(r"\max", np.max, indices, body)


def least(indices: str, body: Term) -> Term:
    return _reduced(r"\min", np.min, indices, body)


def series(count: Term, body: Callable[[Term], Term]) -> Term:
    """The sum of ``body(n)`` for n from 1 to ``count``."""
    n = Term("n", np.arange(1, np.max(count.value) + 2), ("n",), {}, _ATOM)
    each = body(n)
    kept = _made("", _ATOM, lambda x, k, last: np.where(k <= last, x, 0), each, n, count)
    latex = rf"\sum_{{n=1}}^{{{count.latex}}} {each.written(_OPEN)}"
    return Term(latex, kept.value.sum(axis=-1), kept.indices[:-1], kept.symbols, _OPEN)


def expected_best(P: Term, X: Term) -> Term:
    """E max_a X(s, a, s′), where each action draws its own s′ from P."""
    values = [expected_maximum(*state) for state in zip(X.over(P.indices), P.value, strict=True)]
    latex = rf"\mathbb{{E}} \max_{{a}} {X.written(_OPEN)}"
    return Term(latex, np.array(values), ("s",), {**P.symbols, **X.symbols}, _OPEN)


def expected_maximum(values: Any, chances: Any) -> Any:
    """E max_a X_a for independent X_a, equal to ``values[a, k]`` with probability ``chances[a, k]``."""
    order = np.argsort(values.ravel())
    own = order // values.shape[1] == np.arange(len(values))[:, None]
    at_most = np.cumsum(own * chances.ravel()[order], axis=1).prod(axis=0)
    return values.ravel()[order] @ (at_most - np.append(0, at_most[:-1]))


class Step:
    """A line of a proof. Should it fail, ``cause`` says why, with a ``{}`` for each term of ``evidence``."""

    def __init__(self, sign: str, term: Term | int, why: str, cause: str = "", *evidence: Term) -> None:
        self.sign, self.term, self.why, self.cause, self.evidence = sign, _term(term), why, cause, evidence

    def line(self, indices: tuple[str, ...]) -> Line:
        def cause(entry: tuple[int, ...]) -> str:
            at = dict(zip(indices, entry, strict=True))
            numbers = (np.asarray(x.value)[tuple(at[i] for i in x.indices)] for x in self.evidence)
            pairs = zip(self.evidence, numbers, strict=True)
            return self.cause.format(*(f"${x.latex}$ = {number:.4g}" for x, number in pairs))

        symbols = [symbol for x in (self.term, *self.evidence) for symbol in x.symbols.values()]
        value = self.term.over(indices)
        return Line(
            self.sign, self.term.latex, value, self.why, indices=indices, symbols=symbols, cause=cause
        )


def proof(start: Term, *steps: Step) -> list[Line]:
    """The lines of a chain."""
    indices = _indices([start, *(step.term for step in steps)])
    return [step.line(indices) for step in (Step("", start, ""), *steps)]


def _term(x: Term | int) -> Term:
    return x if isinstance(x, Term) else Term(str(x), x, (), {}, _ATOM)


def _indices(terms: Sequence[Term]) -> tuple[str, ...]:
    return tuple(sorted({i for term in terms for i in term.indices}, key=_ORDER.index))


def _made(latex: str, binding: int, operation: Callable[..., Any], *parts: Term) -> Term:
    indices = _indices(parts)
    symbols = {name: symbol for part in parts for name, symbol in part.symbols.items()}
    return Term(latex, operation(*[part.over(indices) for part in parts]), indices, symbols, binding)


def _reduced(command: str, operation: Callable[..., Any], indices: str, body: Term) -> Term:
    bound = indices.split()
    value = operation(body.value, axis=tuple(body.indices.index(i) for i in bound))
    latex = rf"{command}_{{{', '.join(bound)}}} {body.written(_OPEN)}"
    return Term(latex, value, tuple(i for i in body.indices if i not in bound), body.symbols, _OPEN)
