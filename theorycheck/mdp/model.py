"""The two models: discounted and finite-horizon. Both are dense, validated and frozen.

Notation: ``P[s, a, s']`` is the kernel, ``r[s, a]`` the reward, ``gamma`` the discount, ``H`` the horizon.

A state may offer only some actions (``allowed[s, a]``). The rows of ``P`` and ``r`` for the others are
ignored on input and stored as copies of the state's first offered action, so both arrays are always
valid, and a maximum over all actions equals the maximum over those offered.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.mdp.description import Axes, Described, Description
from theorycheck.memory import aligned
from theorycheck.validation import (
    MAX_ENTRIES,
    Array,
    as_array,
    as_count,
    as_discount,
    as_distributions,
    as_numbers,
    check_size,
    floats,
    is_exact,
)

_WORTH_ALIGNING = 4096  # entries; aligning costs a microsecond, and saves a sixth of each pass over them
_TOTAL_REWARD = (
    "; claims, lessons and MDP(P, r, gamma) need a discount. A total reward is for solve and evaluate, on a "
    "model from from_arrays or load_mdp, and for verify --mdp"
)


class _Model(Described):
    P: Array
    r: Array
    S: int
    A: int
    allowed: Array | None

    @property
    def offered(self) -> Array:
        """``allowed`` as a table ``[s, a]``, also when every state offers every action."""
        return np.ones((self.S, self.A), dtype=bool) if self.allowed is None else self.allowed

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({k: frozen(v) if isinstance(v, np.ndarray) else v for k, v in state.items()})


@dataclass(frozen=True, eq=False, init=False, repr=False)
class MDP(_Model):
    """A discounted MDP with kernel ``P[s, a, s']``, finite rewards ``r[s, a]`` and ``gamma`` in [0, 1).

    ``allowed[s, a]`` optionally says which actions each state offers. The arrays are copied and read-only.
    """

    P: Array
    r: Array
    gamma: float
    allowed: Array | None

    TAG = "mdp"
    AXES: ClassVar[Mapping[str, Axes]] = {"P": ("S", "A", "S"), "r": ("S", "A"), "allowed": ("S", "A")}
    LAWS = ("P",)

    def __init__(self, P: ArrayLike, r: ArrayLike, gamma: float, allowed: ArrayLike | None = None) -> None:
        try:
            gamma = as_discount(gamma)
        except InputError as error:
            raise InputError(f"{error}{_TOTAL_REWARD if np.array_equal(gamma, 1) else ''}") from None
        P, r, allowed = _tables(P, r, allowed, gamma, stages=None)
        if float(np.abs(floats(r)).max()) / (1 - floats(gamma)) > 1e300:
            raise InputError("the rewards are too large: max |r| / (1 − gamma) must stay below 1e300")
        S, A = r.shape
        self.__dict__.update(P=P, r=r, gamma=gamma, S=S, A=A, allowed=allowed, exact=is_exact(P))

    @property
    def h(self) -> float:
        """The effective horizon 1/(1−γ)."""
        return 1 / (1 - self.gamma)

    def description(self) -> Description:
        return MDP._described(P=self.P, r=self.r, gamma=self.gamma, allowed=self.allowed)

    def replace(self, **changes: Any) -> "MDP":
        """A model with some of ``P``, ``r``, ``gamma`` and ``allowed`` changed."""
        return MDP(**{"P": self.P, "r": self.r, "gamma": self.gamma, "allowed": self.allowed, **changes})

    def __repr__(self) -> str:
        if self.P.size > 200:
            return f"MDP(S={self.S}, A={self.A}, gamma={self.gamma})"
        allowed = "" if self.allowed is None else f", allowed={self.allowed.tolist()}"
        return f"MDP(P={self.P.tolist()}, r={self.r.tolist()}, gamma={self.gamma}{allowed})"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FiniteHorizonMDP(_Model):
    """An episodic MDP with steps t = 0, …, H−1, and first state drawn from ``rho`` (state 0 by default).

    Give ``P[s, a, s']`` and ``r[s, a]`` for a stationary model, or either with a leading axis for the step.
    ``P`` and ``r`` always read back as ``P[t, s, a, s']`` and ``r[t, s, a]``.
    """

    P: Array
    r: Array
    H: int
    rho: Array
    allowed: Array | None

    TAG = "finite-horizon mdp"
    AXES: ClassVar[Mapping[str, Axes]] = {
        "P": ("H", "S", "A", "S"),
        "r": ("H", "S", "A"),
        "rho": ("S",),
        "allowed": ("S", "A"),
    }
    LAWS = ("P", "rho")

    def __init__(
        self,
        P: ArrayLike,
        r: ArrayLike,
        H: int,
        rho: ArrayLike | None = None,
        allowed: ArrayLike | None = None,
    ) -> None:
        H = as_count(H, "H", 1)
        P, r, allowed = _tables(P, r, allowed, 0.0, stages=H)
        S, A = r.shape[-2:]
        if H * S * A > MAX_ENTRIES:
            raise InputError(f"H·S·A is {H * S * A:,}, and the limit is {MAX_ENTRIES:,}")
        rho = frozen(as_distributions(np.eye(1, S)[0] if rho is None else rho, "rho", (S,)))
        self.__dict__.update(P=over_steps(P, H, 3), r=over_steps(r, H, 2), H=H, rho=rho)
        self.__dict__.update(S=S, A=A, allowed=allowed, exact=is_exact(P))

    @property
    def stationary(self) -> bool:
        """Whether the kernel and the rewards are the same at every step."""
        return all(bool((table == table[0]).all()) for table in self.stages)

    @property
    def stages(self) -> tuple[Array, Array]:
        """``P`` and ``r`` for kernels: contiguous, with one step only where all steps share a table."""
        P, r = (table[:1] if table.strides[0] == 0 else table for table in (self.P, self.r))
        return P, r

    def description(self) -> Description:
        P, r = (table[0] if len(table) == 1 else table for table in self.stages)
        return FiniteHorizonMDP._described(P=P, r=r, H=self.H, rho=self.rho, allowed=self.allowed)

    def __repr__(self) -> str:
        return f"FiniteHorizonMDP(S={self.S}, A={self.A}, H={self.H})"


def over_steps(table: Array, H: int, ndim: int) -> Array:
    """A read-only view of a table of ``ndim`` axes (or one per step) with a leading axis of ``H`` steps."""
    return np.broadcast_to(table, (H, *table.shape[-ndim:]), subok=True)


def _tables(
    P: ArrayLike, r: ArrayLike, allowed: ArrayLike | None, gamma: float, stages: int | None
) -> tuple[Array, Array, Array | None]:
    """Validated, private copies of the kernel, the rewards and the action sets."""
    if isinstance(P, np.ndarray) and P.ndim >= 3:
        check_size(P.shape[-1], P.shape[-2], len(P) if P.ndim > 3 else 1)
    P, r = as_numbers(P, "P"), as_numbers(r, "r")
    leading = [()] if stages is None else [(), (stages,)]
    if P.ndim < 3 or P.shape[:-3] not in leading or P.shape[-3] != P.shape[-1] or P.size == 0:
        wanted = "(S, A, S)" if stages is None else f"(S, A, S) or ({stages}, S, A, S)"
        raise InputError(f"P must have shape {wanted}, indexed [state, action, next state], not {P.shape}")
    S, A = P.shape[-3:-1]
    if r.shape not in [(*lead, S, A) for lead in leading]:
        raise InputError(f"r must have shape {(S, A)}, indexed [state, action] as P is, not {r.shape}")
    mask = action_sets(allowed, S, A)
    if mask is not None:
        states, source = np.arange(S)[:, None], np.where(mask, np.arange(A), mask.argmax(axis=1)[:, None])
        P, r = P[..., states, source, :], r[..., states, source]
    P = as_distributions(P, "P", axes=("step", "state", "action")[1 - P.ndim :])
    r = as_array(r, "r")
    for part in (P, r, gamma):
        if is_exact(part):  # one exact part makes the whole model exact
            zero = 0 * np.ravel(part)[0]
            P, r = P + zero, r + zero
            break
    return frozen(P), frozen(r), mask


def action_sets(allowed: ArrayLike | None, S: int, A: int) -> Array | None:
    if allowed is None:
        return None
    table = floats(as_numbers(allowed, "allowed", (S, A)))
    if not np.isin(table, (0, 1)).all():
        raise InputError("allowed must be a table [state, action] of True and False")
    mask = table == 1
    if not mask.any(axis=1).all():
        raise InputError(f"state {mask.any(axis=1).argmin()} offers no action")
    return None if mask.all() else frozen(mask)


def frozen(array: Array) -> Array:
    if array.size < _WORTH_ALIGNING or is_exact(array) or array.dtype.kind != "f":
        copy = array.copy(order="C")
    else:
        copy = aligned(array.shape)
        copy[...] = array
    copy.flags.writeable = False
    return copy
