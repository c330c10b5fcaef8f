"""Extra states that make an error in a planner's values show in its policy.

A policy hides most errors, since they seldom change which action is best. So a model gains *wagers*: states
that choose between moving to one of its states and a lump sum that is worth almost the same. The lump wins by
a little more than ε in one wager and loses by as much in its twin, so an error of either sign loses one.
"""

import numpy as np

from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.tables import Model
from theorycheck.audit.model_roles import value_rounding
from theorycheck.audit.settings import Settings
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


def with_wagers(model: Model, settings: Settings, rng: np.random.Generator) -> Model:
    """The model with a sink and wagers on up to two of its states, if the domain has room for them."""
    (lo, hi), S, A = settings.rewards, model.S, max(model.A, 2)
    count = min(S, 2, (settings.states[1] - S - 1) // 2)
    if count < 1 or settings.actions[1] < A:
        return model
    V, idle = solve(model).V, min(max(0.0, lo), hi)  # the sink pays `idle`
    if isinstance(model, MDP):
        P, r, worth = model.P, model.r, model.gamma * (V - idle * model.h)
    else:
        step = 0 if model.stationary else slice(None)
        P, r, worth = model.P[step], model.r[step], V[1] - idle * (model.H - 1)
    promised = max(settings.epsilon, 1e-9) + settings.relative * np.abs(V).max()
    margin = (1.5 * promised + 2 * value_rounding({"mdp": model}, V)) * (1 if hi - idle >= idle - lo else -1)

    size = S + 1 + 2 * count
    kernel, rewards = np.zeros((*P.shape[:-3], size, A, size)), np.full((*r.shape[:-2], size, A), idle)
    kernel[..., :S, :, :S], kernel[..., S:, :, S], rewards[..., :S, :] = P, 1, r
    rewards[..., :S, model.A :] -= max(np.abs(r).max(), 1)  # a lone action gains a worse twin
    for i, target in enumerate(np.repeat(rng.choice(S, count, replace=False), 2)):
        s, room = S + 1 + i, (hi if worth[target] > 0 else lo) - idle
        # The move succeeds only so often that the lump stays among the rewards of the domain.
        chance = min(1.0, abs(room / worth[target]) / 2) if worth[target] else 1.0
        lone = np.arange(A) == rng.integers(A)
        moves = lone if i % 2 else ~lone
        kernel[..., s, moves, target], kernel[..., s, moves, S] = chance, 1 - chance
        rewards[..., s, ~moves] += chance * worth[target]
        rewards[..., s, lone if margin > 0 else ~lone] += margin
    if isinstance(model, MDP):
        return MDP(kernel, rewards.clip(lo, hi), model.gamma)
    return FiniteHorizonMDP(kernel, rewards.clip(lo, hi), model.H)
