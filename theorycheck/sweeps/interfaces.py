"""What a user's learner is handed. Neither object shows the hidden hypothesis.

On a discounted family the learner is ``learner(samples)``, and returns a policy, a Q table or values, as the
family's ``answer`` says. On an episodic family it is ``learner(env)``, and plays ``env.episodes`` episodes.
"""

from dataclasses import dataclass

import numpy as np

from theorycheck.algorithms.offline import empirical_kernel
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import MAX_ENTRIES, Array, as_count


@dataclass(frozen=True, eq=False)
class Samples:
    """The transitions ``counts[s, a, s']`` of one trial, and all that is known beforehand.

    ``allowed[s, a]`` says which actions each state offers. ``sigma`` and ``divergence`` describe the robust
    families' uncertainty set. A learner that draws from ``rng`` alone is repeatable.
    """

    counts: Array
    r: Array
    gamma: float
    allowed: Array
    rng: np.random.Generator
    sigma: float = 0.0
    divergence: str = "tv"

    def empirical_mdp(self) -> MDP:
        """The model of observed frequencies, uniform where a pair has no sample."""
        return MDP(empirical_kernel(self.counts), self.r, self.gamma, self.allowed)

    def next_states(self) -> Array:
        """A generative model's samples in random order, ``[t, s, a]``, with 0 at actions not offered."""
        visits = self.counts.sum(axis=-1)[self.allowed]
        if visits.min() != visits.max():
            raise InputError(
                "next_states needs equally many samples of every pair, and offline data lack them"
            )
        if int(visits[0]) * self.r.size > MAX_ENTRIES:
            raise InputError(f"{visits[0]:,} samples of each pair are too many to list; read counts instead")
        path = np.zeros((visits[0], *self.r.shape), np.int64)
        for s, a in np.argwhere(self.allowed):
            path[:, s, a] = self.rng.permutation(np.repeat(np.arange(len(self.r)), self.counts[s, a]))
        return path


class Simulator:
    """Episodes of ``H`` steps, with ``S`` states, ``A`` actions and known rewards ``r[t, s, a]``."""

    def __init__(
        self, mdp: FiniteHorizonMDP, key_move: tuple[int, int, int], episodes: int, rng: np.random.Generator
    ) -> None:
        self.S, self.A, self.H, self.r, self.episodes = mdp.S, mdp.A, mdp.H, mdp.r, episodes
        self.rng, self._chance = rng.spawn(2)
        self._cdf, self._key_move = mdp.P.cumsum(axis=-1), key_move
        self._t, self._state, self._begun, self._hits = mdp.H, 0, 0, 0

    def reset(self) -> int:
        """Begin the next episode, and return its first state."""
        if self._t < self.H:
            raise InputError(f"reset came after {self._t} of an episode's {self.H} steps")
        if self._begun == self.episodes:
            raise InputError(f"the learner began more than its {self.episodes} episodes")
        self._t, self._state, self._begun = 0, 0, self._begun + 1
        return 0

    def step(self, action: int) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode is over."""
        if self._t == self.H:
            raise InputError("step needs an episode in progress; call reset first")
        move = self._t, self._state, as_count(action, "action")
        if move[2] >= self.A:
            raise InputError(f"action must be below {self.A}, not {action}")
        cdf = self._cdf[move]
        self._t, self._state = self._t + 1, int(cdf.searchsorted(cdf[-1] * self._chance.random(), "right"))
        self._hits += move == self._key_move
        return self._state, float(self.r[move]), self._t == self.H


def missed_episodes(env: Simulator) -> int:
    """How many episodes of a finished run lacked the key move."""
    if (finished := env._begun - (env._t < env.H)) < env.episodes:
        raise InputError(f"the learner finished {finished} of its {env.episodes} episodes")
    return env.episodes - env._hits
