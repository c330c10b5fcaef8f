"""What `sharpen` finds over a variable, as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from theorycheck.engine.cases import Case
from theorycheck.engine.rates import Estimate, Plot
from theorycheck.engine.results import Result, view


@dataclass(frozen=True, kw_only=True)
class Setting:
    """The largest ``ratio`` that was found at one ``value``, which the best factor there is at least.

    It is None if no case met the assumptions, and ``certified`` if it comes from an exact replay.
    Beside a formula, ``bound`` is its value, and ``sharp`` says whether the ``case`` has "attained" it. If
    that is "limit", the ratio is reached as the case's entries move in a straight line to those in ``limit``.
    """

    value: float
    ratio: float | None = None
    certified: bool = False
    converged: bool = False
    case: Case | None = field(default=None, repr=False)
    bound: float | None = None
    sharp: Literal["attained", "limit", ""] = ""
    limit: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def tightest(self) -> dict[str, Any] | None:
        """The inputs of the case, by name."""
        return None if self.case is None else self.case.values()


@dataclass(frozen=True, kw_only=True, repr=False)
class Sharpened:
    """The best factor of a claim, as a function of the variable ``over``, which is shown as ``symbol``.

    ``formula`` is that factor as text that sympy reads, or None. With it comes the ``theorem``: the proved
    result of the claim with the formula in front of its larger side. ``reason`` says what was shown, and
    what was not. ``exponents`` is empty unless the search has converged on a power law. ``holds`` says where
    the claim holds as it is written, and ``crossings`` are the values at which its factor passes 1.
    """

    id: str
    over: str
    symbol: str
    settings: Sequence[Setting]
    reason: str
    formula: str | None = None
    theorem: Result | None = None
    exponents: Sequence[Estimate] = ()
    plots: Sequence[Plot] = ()
    holds: str = ""
    crossings: Sequence[Estimate] = ()
    domain: str = ""
    cases: int = 0
    seed: int = 0
    seconds: float = field(default=0.0, compare=False)

    @property
    def converged(self) -> bool:
        """Whether the search has converged at every setting."""
        return all(setting.converged for setting in self.settings)

    def __repr__(self) -> str:
        return str(view("sharpened").describe(self))

    def _repr_html_(self) -> str:
        return str(view("sharpened").fragment(self))
