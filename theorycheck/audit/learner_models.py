"""The models that a learner meets: some aimed at one mistake each, then random ones."""

from typing import Any, NamedTuple

import numpy as np

from theorycheck.audit.draws import within
from theorycheck.audit.findings import Random
from theorycheck.audit.settings import Settings
from theorycheck.mdp.model import MDP


class Task(NamedTuple):
    """A model, with the time limit, the noise and the disguise of its `Environment`."""

    mdp: MDP
    limit: int = 10
    noise: float = 0.0
    disguise: bool = False


def tasks(settings: Settings, rng: Random, on_policy: bool = False) -> list[Task]:
    """``settings.cases`` tasks inside the domain. The first random one has the largest sizes."""
    (lo, hi), (S0, S1), (A0, A1) = settings.rewards, settings.states, settings.actions
    found = [
        task
        for task in _aimed(settings, on_policy)
        if lo <= task.mdp.r.min() - task.noise and task.mdp.r.max() + task.noise <= hi
        if S0 <= task.mdp.S <= S1 and A0 <= task.mdp.A <= A1
    ]
    # Large rewards would stop many a sound rule of exploration, so these have them only if no others will do.
    has_extremes = any(task.mdp.r.max() == hi for task in found)
    rewards = (
        np.linspace(max(lo, -1), min(hi, 1), 5)
        if lo < 1 and hi > -1 and has_extremes
        else np.linspace(lo, hi, 5)
    )
    S, A = S1, A1
    while len(found) < settings.cases and rewards.any():
        successors, r = rng.integers(S, size=(S, A)), rng.choice(rewards, (S, A))
        gamma = rng.choice([0.4, 0.5])
        if not any(task.mdp.gamma >= settings.gamma[1] for task in found):
            gamma = settings.gamma[1]
        if r.any():
            found.append(Task(_model(successors, r, gamma), int(rng.integers(2, 6))))
            S, A = (
                within(int(rng.integers(2, 5)), (S0, S1), rng),
                within(int(rng.integers(2, 4)), (A0, A1), rng),
            )
    return [
        task._replace(mdp=task.mdp.replace(gamma=float(np.clip(task.mdp.gamma, *settings.gamma))))
        for task in found[: settings.cases]
    ]


def _aimed(settings: Settings, on_policy: bool) -> list[Task]:
    """Only models with no cycle have γ above ½: on a cycle, steps of size 1/n would take for ever."""
    once, stay_or_quit, longest = [[1], [1]], [[0, 1], [1, 1]], settings.gamma[1]
    aimed = [
        Task(_model(once, [[1], [0]])),
        Task(_model([[0]], [[1]]), 2),  # only the time limit ends an episode
        Task(_model(once, [[0.5], [0]]), noise=0.5),  # the last step pays 1 half of the time
        Task(_model(once, [[1], [0]]), disguise=True),
        Task(_model(once, [[1], [0]]), 1, disguise=True),  # terminated and truncated at once
        Task(_model([[0, 0]], [[0.25, 1]], 0.4)),
        Task(_model([[0, 0]], [[-1, -0.25]], 0)),
        Task(_model(stay_or_quit, [[0.1, 0.3], [0, 0]]), 5),
        Task(_model(stay_or_quit, [[0.1, 0.75], [0, 0]]), 5),
        Task(_model(stay_or_quit, [[0.75, 1], [0, 0]]), disguise=True),
        Task(_model(stay_or_quit, [[0.6, 1], [0, 0]]), 1, disguise=True),
        Task(_model(stay_or_quit, [[-0.75, -1], [0, 0]])),
        Task(_model(stay_or_quit, [[0.25, 0], [1, 1]]), 1),  # every step is truncated
        Task(_model([[0, 1], [0, 2], [0, 2]], [[0.05, 0], [0, 0], [0, 1]]), 8),  # needs exploration
        Task(_gamble(0.5, 0.5)),
        *(Task(_model(once, [[reward], [0]])) for reward in settings.rewards if abs(reward) > 1),
        Task(_model([[0, 0]], [[-4, -2]], 0)),  # clipped rewards would tie
        Task(_model([[1], [2], [3], [3]], [[0], [0], [1], [0]], longest)),
        Task(
            _model(
                [[3, 1], [2, 2], [3, 3], [3, 3]], [[0.85 * longest**2, 0], [0, 0], [1, 1], [0, 0]], longest
            )
        ),
        *(Task(_gamble(p, longest)) for p in (0.8, 0.25, 0.1)),
    ]
    if on_policy:  # exploring is dear here. At a higher γ, noise would often change the greedy action
        aimed.append(Task(_model([[0, 0]], [[0, -1]], min(longest, 0.75))))
    return aimed


def _model(successors: Any, r: Any, gamma: float = 0.5) -> MDP:
    return MDP(np.eye(len(successors))[successors], r, gamma)


def _gamble(p: float, gamma: float) -> MDP:
    """With probability p the first step leads to a prize, and otherwise to the end."""
    return MDP(np.array([[[0, p, 1 - p]], [[0, 0, 1]], [[0, 0, 1]]]), [[0], [1], [0]], gamma)
