"""The usual ways to get a model wrong, by which a failure is explained."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck.algorithms.tables import Model
from theorycheck.audit.findings import Finding, Inputs
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array


def misreadings(mdp: Model, *, of_rewards: bool) -> Iterator[tuple[str, Model]]:
    """Common ways to misread a model, each with the model that is then solved."""
    P, r = mdp.P, mdp.r

    def changed(P: Array = P, r: Array = r, time: Any = None) -> Model:
        if isinstance(mdp, MDP):
            return MDP(P, r, mdp.gamma if time is None else time)
        return FiniteHorizonMDP(P, r, mdp.H)

    if of_rewards:
        yield "it assumes that rewards are not negative", changed(r=r.clip(min=0))
        yield "it clips rewards to [−1, 1]", changed(r=r.clip(-1, 1))
    if mdp.A > 1:
        for word, kept in (("last", [*range(mdp.A - 1), 0]), ("first", [1, *range(1, mdp.A)])):
            worse = np.where(np.arange(mdp.A) == kept, 0, 1 + np.abs(r).max())
            yield f"it ignores the {word} action", changed(P[..., kept, :], r[..., kept] - worse)
    large = np.where((P >= 1e-3) | (P.max(axis=-1, keepdims=True) == P), P, 0)
    yield "it drops small probabilities", changed(large / large.sum(axis=-1, keepdims=True))
    yield "it counts only the likeliest successor", changed(np.eye(mdp.S)[P.argmax(axis=-1)])
    yield "it reads V at the current state, not the next", changed(0 * P + np.eye(mdp.S)[:, None])
    if mdp.S == mdp.A:
        yield "it reads P as [a, s, s']; say layout='ASS'", changed(P.swapaxes(-3, -2))
        if of_rewards:
            yield "it reads r as [a, s]; say reward_layout='AS'", changed(r=r.swapaxes(-2, -1))
    if isinstance(mdp, MDP):
        if of_rewards:
            yield "it discounts the first reward too", changed(r=mdp.gamma * r)
        yield "it scales its answer by 1−γ", changed(r=r / mdp.h)
        for gamma in (0.9, 0.95, 0.99, 0.999):
            yield f"it uses γ = {gamma} in place of the given discount", changed(time=gamma)
    else:
        yield "it uses the first step's tables at every step", changed(P[0], r[0])


def stopping_early(inputs: Inputs, finding: Finding) -> Iterator[str]:
    """Whether the answer is an iterate of the right backup, started from zero."""
    mdp, got = inputs["mdp"], finding.got
    if mdp.P.size > 10_000:
        return
    pi = inputs.get("policy")
    pi = np.eye(mdp.A)[pi] if pi is not None and pi.ndim == 1 else pi
    V, precision = np.zeros(mdp.S), 1e-3 * (1 - mdp.gamma) * finding.error + 1e-12 * np.abs(got).max()
    for _ in range(int(min(40 * mdp.h, 20_000))):
        Q = mdp.r + mdp.gamma * (mdp.P @ V)
        V = Q.max(axis=1) if pi is None else (pi * Q).sum(axis=1)
        if np.abs((V if got.ndim == 1 else Q) - got).max() <= precision:
            yield (
                "it stopped early: the answer is an unfinished value iteration. Look for a cap on the "
                "sweeps, a stop on the span (which leaves values off by a constant), or a threshold that "
                + ("lacks the factor 1−γ" if mdp.gamma < 1 else "ignores the length of an episode")
            )
            return
