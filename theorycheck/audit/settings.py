"""The options that every audit takes: the promise, the array layout, the domain and the budget."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.arrays import layout_axes
from theorycheck.spaces.library import as_range
from theorycheck.validation import as_count, as_discount, as_real, check_size

COMMON_OPTIONS = ("epsilon", "relative", "cases", "seconds", "seed", "timeout", "isolate", "only")
"""The options of every role. The others describe a model."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Validated options. A range is a pair with both ends included; the caller may give one number.

    Attributes:
        epsilon: The absolute error that the subject promises.
        relative: Further error, as a share of the largest entry of the right answer.
        layout: The axes of the subject's ``P``: "SAS", "ASS" or "SSA".
        reward_layout: The axes of its ``r``: "SA" or "AS".
        states: The range of the number of states; likewise ``actions``, ``horizon``, ``gamma``, ``rewards``.
        rarest: The least γ·p of a rare transition.
        cases: How many cases to try, unless ``seconds`` says for how long.
        seed: Fixes the cases.
        timeout: Seconds for one call.
        isolate: Whether the subject runs in a process of its own. By default it does where it can.
        only: Cases to try instead, each a dictionary of inputs.
    """

    epsilon: float = 1e-6
    relative: float = 0.0
    layout: str = "SAS"
    reward_layout: str = "SA"
    states: tuple[int, int] = (1, 300)
    actions: tuple[int, int] = (1, 300)
    horizon: tuple[int, int] = (1, 300)
    gamma: tuple[float, float] = (0.0, 0.9999)
    rewards: tuple[float, float] = (-1e12, 1e12)
    rarest: float = 2e-9
    cases: int = 400
    seconds: float | None = None
    seed: int = 0
    timeout: float = 10.0
    isolate: bool | None = None
    only: Sequence[Mapping[str, Any]] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any], **defaults: Any) -> "Settings":
        """The caller's ``options`` over a role's ``defaults``. An option that is None keeps its default."""
        refuse_unknown(options, [field.name for field in dataclasses.fields(cls)])
        given = {**defaults, **{name: value for name, value in options.items() if value is not None}}
        settings = cls(**{name: _CHECKS[name](value, name) for name, value in given.items()})
        for name in ("states", "actions", "horizon"):
            (lo, hi), most = getattr(settings, name), defaults.get(name, getattr(cls, name))[1]
            if hi > max(lo, most):
                raise InputError(
                    f"this audit draws {name} up to {most}, so it cannot cover {lo} to {hi}; "
                    f"narrow the range, or give one size, as in {name}={hi}"
                )
        check_size(settings.states[0], settings.actions[0])
        return settings

    def promise(self, expected: Any) -> float:
        """The error that the subject may make in each entry of an answer, before rounding."""
        return float(self.epsilon + self.relative * np.abs(expected).max())


def refuse_unknown(options: Iterable[str], names: Sequence[str]) -> None:
    """Raise `InputError` at the first option that is not among ``names``."""
    for name in options:
        if name not in names:
            nearest = "".join(f"; did you mean {n}?" for n in difflib.get_close_matches(name, names, 1))
            raise InputError(f"this audit has no option {name!r}{nearest}")


def choice(value: Any, name: str, options: Sequence[Any]) -> Any:
    """``value``, if it is one of ``options``."""
    if not isinstance(value, str | bool | None) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def _sizes(value: Any, name: str) -> tuple[int, int]:
    return as_range(value, name, lambda n, _: as_count(n, name, 1))


def _layout(value: Any, _: str) -> str:
    layout_axes(value)
    return str(value).upper()


def _cases(value: Any, name: str) -> Any:
    if not isinstance(value, list | tuple) or not value or not all(isinstance(x, Mapping) for x in value):
        raise InputError(f"{name} must be a list of cases, each a dictionary such as result.counterexample")
    return value


_CHECKS: dict[str, Any] = {
    "epsilon": lambda x, name: as_real(x, name, 0),
    "relative": lambda x, name: as_real(x, name, 0, 1, open_hi=True),
    "layout": _layout,
    "reward_layout": lambda x, name: choice(x, name, ("SA", "AS")),
    "states": _sizes,
    "actions": _sizes,
    "horizon": _sizes,
    "gamma": lambda x, name: as_range(x, name, lambda g, _: as_discount(g)),
    "rewards": lambda x, name: as_range(x, name, lambda r, _: as_real(r, name, -1e100, 1e100)),
    "rarest": lambda x, name: as_real(x, name, 1e-15, 0.1),
    "cases": lambda x, name: as_count(x, name, 1),
    "seconds": lambda x, name: as_real(x, name, 0, open_lo=True),
    "seed": as_count,
    "timeout": lambda x, name: as_real(x, name, 0, 1e5, open_lo=True),
    "isolate": lambda x, name: choice(x, name, (True, False)),
    "only": _cases,
}
