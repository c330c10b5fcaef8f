"""A user's model with the names of its states and actions, and building one from a list of transitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.mdp.sparse import SparseMDP, check_limits, from_rows
from theorycheck.validation import Array

SINK = "(end)"
"""The name of the absorbing state that is added for transitions that terminate."""


@dataclass(frozen=True, eq=False)
class NamedModel:
    """A model as its source describes it.

    ``start`` is the law of the first state, where the source gives one. ``notes`` says what the reader
    changed, in sentences to show to the user.
    """

    mdp: MDP
    states: tuple[str, ...]
    actions: tuple[str, ...]
    start: Array | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def numbered(cls, mdp: MDP) -> "NamedModel":
        """``mdp`` with its states and actions named 0, 1, …"""
        return cls(mdp, tuple(map(str, range(mdp.S))), tuple(map(str, range(mdp.A))))

    @property
    def sink(self) -> int | None:
        """The index of the added sink, if there is one."""
        return self.mdp.S - 1 if self.states[-1] == SINK else None

    @property
    def terminal(self) -> Array:
        """Which states are absorbing and pay nothing, whatever the action."""
        mdp, s = self.mdp, np.arange(self.mdp.S)
        if isinstance(mdp, SparseMDP):
            stays = mdp.transitions[np.arange(mdp.r.size), s.repeat(mdp.A)].reshape(mdp.r.shape) == 1
        else:
            stays = mdp.P[s, :, s] == 1
        return np.asarray(((stays | ~mdp.offered) & (mdp.r == 0)).all(axis=1))


@dataclass(frozen=True)
class Transitions:
    """One entry per transition. States and actions are indices; ``ends`` marks those that terminate.

    ``rounding`` is how far each probability may be from the true one, given how it was written.
    """

    state: Array
    action: Array
    successor: Array
    probability: Array
    reward: Array
    ends: Array
    rounding: Array | float = 5e-7


def from_transitions(
    rows: Transitions,
    states: Sequence[str],
    actions: Sequence[str],
    gamma: float,
    origin: Callable[[int], str] = lambda row: "",
) -> NamedModel:
    """Add up repeated successors, average their rewards, and send what terminates to a sink.

    A pair with no transition is an action that its state does not offer. ``origin(i)`` opens a message
    about transition i.
    """
    names = (*states, SINK) if rows.ends.any() else tuple(states)
    S, A = len(names), len(actions)
    check_limits(S, A, len(rows.state))
    p, pair = rows.probability, rows.state * A + rows.action

    def refuse(wrong: Array, cause: Callable[[int], str]) -> None:
        if wrong.any():
            i = int(wrong.argmax())
            place = f"state {states[rows.state[i]]}, action {actions[rows.action[i]]}"
            raise InputError(f"{origin(i)}{place}: {cause(i)}")

    def total(weights: Array) -> Array:
        return np.bincount(pair, weights, S * A)

    refuse(
        ~((p >= -1e-15) & (p < np.inf)),  # 1 − Σp can land a few ulps below zero
        lambda i: (
            f"the probability {p[i]} of reaching state {SINK if rows.ends[i] else states[rows.successor[i]]} "
            "must be finite and not negative"
        ),
    )
    refuse(~np.isfinite(rows.reward), lambda i: f"the reward is {rows.reward[i]}; it must be finite")
    p = np.maximum(p, 0)
    sums = total(p)
    miss = np.abs(sums - 1)
    rounding = total(np.where(p > 0, rows.rounding, 0.0))
    explained = np.maximum(1e-6 + 5e-7 * total(p > 0), np.minimum(rounding, 0.03) - 1e-9)
    refuse((miss > explained)[pair], lambda i: f"the probabilities sum to {sums[pair[i]]:.10g}, not 1")

    allowed = (sums > 0).reshape(S, A)
    idle = np.asarray(~allowed.any(axis=1))
    refuse(
        idle[rows.successor] & ~rows.ends & (p > 0),
        lambda i: (
            f"it leads to state {states[rows.successor[i]]}, which has no transitions of its own. "
            "If that state is terminal, give it one to itself with probability 1 and reward 0"
        ),
    )

    p = np.where((miss > 4 * np.finfo(float).eps * S)[pair], p / sums[pair], p)
    loops = np.flatnonzero(idle.repeat(A))
    cells = np.r_[pair, loops], np.r_[np.where(rows.ends, S - 1, rows.successor), loops // A]
    P = scipy.sparse.coo_array((np.r_[p, np.ones(len(loops))], cells), (S * A, S))
    allowed[idle] = True
    r = np.zeros(S * A)
    r[pair] = rows.reward  # a reward that does not depend on the successor is kept to the bit
    r = np.where(total(rows.reward != r[pair]) > 0, total(p * rows.reward), r)

    rescaled = miss[(sums > 0) & (miss > 1e-5)]
    notes = (
        f"the rounded probabilities of {rescaled.size} state-action pairs missed 1 by up to "
        f"{rescaled.max(initial=0):.2g}, and were rescaled",
    )
    return NamedModel(
        from_rows(P, r.reshape(S, A), gamma, allowed),
        names,
        tuple(actions),
        notes=notes if rescaled.size else (),
    )
