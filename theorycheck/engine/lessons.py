"""A proof as a chain of steps, each checked.

A chain is a function of a case that returns its lines, each with its value. Every line is held against the
one before it, so the same function gives a reader live numbers and gives the search a claim to attack.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, Function, Variant, claim, described
from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import Relation, Unmet
from theorycheck.engine.run import check
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.spaces.library import fixed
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
class Line:
    """One line of a `Chain`.

    ``sign`` relates it to the line before: "=", "<=" or ">=", also in Unicode or LaTeX, and "" on the first
    line. ``formula`` is LaTeX, ``value`` is its number or array, and ``why`` is the reason for the sign.
    """

    sign: str
    formula: str
    value: Any
    why: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.sign, str) or self.sign.strip() not in _SIGNS:
            raise InputError(f'the sign of a line is "=", "<=" or ">=" ("" on the first), not {self.sign!r}')
        object.__setattr__(self, "sign", _SIGNS[self.sign.strip()])


@dataclass(frozen=True)
class Drop:
    """An assumption taken away, by passing ``changes`` to the chain's function."""

    name: str
    text: str
    changes: Mapping[str, Any]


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
        return [
            float(min(_slack(before, b.sign, after) for before, after in np.broadcast(a.value, b.value)))
            for a, b in itertools.pairwise(lines)
        ]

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
        runs = [
            {"drop": drop.name, "text": drop.text, **self._run(inputs, drop.changes)}
            for drop in (Drop("", "", {}), *self.drops)
        ]
        return {"title": self.title, "setting": self.statement, "runs": runs}

    def _run(self, inputs: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """Every entry is checked. The one shown is where a step first breaks, or else the largest."""
        try:
            lines = self.lines(**{**inputs, **changes})
        except Unmet:
            return {"lines": [], "entry": [], "broken": None}
        values = np.array(np.broadcast_arrays(*(line.value for line in lines)), dtype=float)
        steps = itertools.pairwise(values)
        failures = [
            _failure(inputs, Relation(a, line.sign, b)) for line, (a, b) in zip(lines[1:], steps, strict=True)
        ]
        broken = next((i for i, failure in enumerate(failures, 1) if failure is not None), None)
        entry = failures[broken - 1] if broken else np.unravel_index(values[0].argmax(), values[0].shape)
        shown = [float(value[entry]) for value in values]
        worked = [
            {"sign": line.sign, "formula": line.formula, "why": line.why, "value": now, "holds": bad is None}
            | {"slack": _slack(before, line.sign, now, rounding=1e-9)}
            for line, before, now, bad in zip(
                lines, [shown[0], *shown], shown, [None, *failures], strict=False
            )
        ]
        return {"lines": worked, "entry": list(map(int, entry or ())), "broken": broken}


def _lines(function: Function, inputs: Mapping[str, Any]) -> list[Line]:
    returned = function(**inputs)
    lines = list(returned) if isinstance(returned, Iterable) else []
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


def _failure(inputs: dict[str, Any], step: Relation) -> tuple[int, ...] | None:
    """The worst entry of a step that fails on a case, by the engine's tolerance for that case."""
    on_case = claim(**{name: fixed(value) for name, value in inputs.items()})(lambda **_: step)
    probe, point = Probe(on_case), on_case.domain.point(inputs)
    worst = probe.worst(point)
    return worst[2] if worst and probe.read(point).score > 0 else None


def _slack(before: float, sign: str, after: float, rounding: float = 0.0) -> float:
    """What a step gives away. It is negative where the step fails, and zero within ``rounding``."""
    gap = {"<=": after - before, ">=": before - after}.get(sign, -abs(after - before))
    return 0.0 if math.isclose(before, after, rel_tol=1e-9, abs_tol=rounding) else gap
