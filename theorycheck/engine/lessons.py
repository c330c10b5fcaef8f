"""A proof as a chain of steps, each checked.

A chain is a function of a case that returns its lines, each with its value. Every line is held against the
one before it, so the same function gives a reader live numbers and gives the search a claim to attack.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, Function, Variant, described
from theorycheck.engine.relations import Relation, Unmet, all_of, as_now
from theorycheck.engine.run import check
from theorycheck.engine.worked_chains import slack, worked_runs
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.spaces.space import Space

MOST_STATES = 1000
"""The largest model that a chain is worked on."""

_SIGNS = {
    "": "",
    **dict.fromkeys(["=", "=="], "=="),
    **dict.fromkeys(["<=", "≤", "⩽", r"\le", r"\leq", r"\leqslant"], "<="),
    **dict.fromkeys([">=", "≥", "⩾", r"\ge", r"\geq", r"\geqslant"], ">="),
}


@dataclass(frozen=True)
class Symbol:
    """A ``name`` in a formula. Its ``value`` has an axis for each of the ``indices``.

    ``definition`` is LaTeX, and is empty for a symbol that is given and not derived from others.
    """

    name: str
    meaning: str
    value: Any
    indices: tuple[str, ...] = ()
    definition: str = ""


@dataclass(frozen=True)
class Line:
    """One line of a `Chain`.

    ``sign`` relates it to the line before: "=", "<=" or ">=", also in Unicode or LaTeX, and "" on the first
    line. ``formula`` is LaTeX, ``value`` is its number or array, and ``why`` is the reason for the sign.

    The rest is for a reader. ``indices`` names the axes of the value, ``symbols`` are those of the formula,
    and ``cause(entry)`` says why the step fails at an entry.
    """

    sign: str
    formula: str
    value: Any
    why: str = ""
    _: KW_ONLY
    indices: tuple[str, ...] = ()
    symbols: Sequence[Symbol] = ()
    cause: Callable[[tuple[int, ...]], str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.sign, str) or self.sign.strip() not in _SIGNS:
            raise InputError(f'the sign of a line is "=", "<=" or ">=" ("" on the first), not {self.sign!r}')
        object.__setattr__(self, "sign", _SIGNS[self.sign.strip()])
        object.__setattr__(self, "value", as_now(self.value))


@dataclass(frozen=True)
class Drop:
    """An assumption taken away, by passing ``changes`` to the chain's function.

    ``text`` says what is so in its place, and ``assumption`` states it in a few words.
    """

    name: str
    text: str
    changes: Mapping[str, Any]
    assumption: str = ""


@dataclass(eq=False, kw_only=True, repr=False)
class Chain(Claim):
    """A proof, as the claim that each of its steps holds: ``Chain(function, {"x": spaces.reals(0, 1)})``.

    ``function`` returns a list of `Line`, and ``spaces`` has a space for each of its inputs. The rest is
    optional, and includes the options of `claim`:

    - ``name``, ``title``, ``setting``: by default the function's name and the two parts of its docstring.
    - ``drops``: assumptions to take away (`Drop`). Each is a broken variant.
    - ``example(mdp)``: the inputs that a reader sees, as a dictionary. It gets the reader's model or
      ``model``, and None if the chain has no ``model``.
    """

    function: Function = field(kw_only=False)
    spaces: Mapping[str, Space] = field(kw_only=False)
    id: str = ""
    title: str = ""
    statement: str = ""
    name: str = ""
    setting: str = ""
    example: Callable[[Any], dict[str, Any]] | None = None
    drops: Sequence[Drop] = ()
    model: MDP | None = None
    written: Function | None = None
    """The function as given, which returns lines. ``function`` is replaced by one that returns the steps."""

    def __post_init__(self) -> None:
        if self.written is None:  # a copy has been through this already
            self._declare()
        super().__post_init__()

    def _declare(self) -> None:
        lines, default = self.function, described(self.function, self.name)
        drops = [self.drops] if isinstance(self.drops, Drop) else list(self.drops)
        if not all(isinstance(drop, Drop) for drop in drops):
            raise InputError(f"{self.location}: drops must be a list of Drop(name, text, changes)")
        if drops and self.variants:
            raise InputError(f"{self.location}: a chain takes drops or variants, but not both")
        vars(self).update(
            written=lines,
            function=functools.update_wrapper(functools.partial(_steps, lines), lines),
            id=self.id or default["id"],
            name=self.name or default["id"],
            title=self.title or default["title"],
            statement=self.statement or self.setting or default["statement"],
            drops=drops,
            variants=self.variants or [Variant(drop.name, **drop.changes) for drop in drops],
        )

    def as_claim(self) -> Claim:
        """The chain itself, which is a claim."""
        return self

    def lines(self, /, **inputs: Any) -> list[Line]:
        """The lines at one case."""
        return _lines(self.written or self.function, {**self.knobs, **inputs})

    def slack(self, case: Mapping[str, Any] | None = None) -> list[float]:
        """What each step gives away at a case, in floats. It is negative where the step fails.

        ``case`` is a dictionary of inputs: by default the chain's example, or with none the counterexample
        or tightest case of a search. Of arrays, the tightest entry counts.
        """
        lines = self.lines(**(self._shown(None) if case is None else case))
        return [float(slack(a.value, b.sign, b.value).min()) for a, b in itertools.pairwise(lines)]

    def _shown(self, mdp: MDP | None) -> dict[str, Any]:
        if self.example is not None:
            return self.example(self.model and (mdp or self.model))
        if mdp is not None:
            raise InputError(f"the chain {self.name} needs an example to be worked on a model")
        result = check(self.with_options(variants=()))
        if result.verdict == "error" or result.tightest is None:
            raise InputError(f"the search gave no case to show: {result.reason}")
        return result.tightest

    def worked(self, mdp: MDP | None = None) -> dict[str, Any]:
        """The lines with their numbers: first as proved, and then with each assumption dropped."""
        if mdp is not None and mdp.S > MOST_STATES:
            raise InputError(f"a lesson takes a model of up to {MOST_STATES:,} states, not {mdp.S:,}")
        inputs = self._shown(mdp)
        drops = [Drop("", "", {}), *self.drops]
        runs = worked_runs([self._lines_if_met({**inputs, **drop.changes}) for drop in drops], inputs)
        runs = [
            {"drop": drop.name, "text": drop.text, "assumption": drop.assumption, **run}
            for drop, run in zip(drops, runs, strict=True)
        ]
        return {"title": self.title, "setting": self.statement, "runs": runs}

    def _lines_if_met(self, inputs: Mapping[str, Any]) -> list[Line]:
        try:
            return self.lines(**inputs)
        except Unmet:
            return []


def _lines(function: Function, inputs: Mapping[str, Any]) -> list[Line]:
    returned = function(**inputs)
    lines = all_of(returned) if isinstance(returned, Iterable) else []
    if len(lines) < 2 or not all(isinstance(line, Line) for line in lines):
        raise InputError("a chain's function returns a list of two or more tc.Line(sign, formula, value)")
    for line in lines[1:]:
        if not line.sign:
            raise InputError(f"the line {line.formula} needs a sign, to relate it to the line before")
    return lines


def _links(_: Any, function: Function, /, **inputs: Any) -> list[Relation]:
    """For the prover, which needs no informative cases."""
    pairs = enumerate(itertools.pairwise(_lines(function, inputs)), 1)
    return [Relation(a.value, b.sign, b.value, label=f"step {i}") for i, (a, b) in pairs]


@defined_by(_links)
def _steps(function: Function, /, **inputs: Any) -> list[Relation]:
    """The steps of a chain. Each is a kind of its own, so the search must reach all of them."""
    steps = []
    for i, (a, b) in enumerate(itertools.pairwise(_lines(function, inputs)), 1):
        informative = np.any(a.value != 0) or np.any(b.value != 0)
        steps.append(Relation(a.value, b.sign, b.value, {f"step {i}": informative}, f"step {i}"))
    return steps
