"""A model as a Gymnasium environment. Importing this module needs the ``gym`` extra."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.mdp.gym import import_gymnasium
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.named import NamedModel
from theorycheck.validation import as_count, as_distributions, as_real

gymnasium = import_gymnasium()


class Environment(gymnasium.Env):  # type: ignore[name-defined]
    """Observations and actions are ``Discrete``. Stepping after the end of an episode is an error.

    Reaching an absorbing state that pays nothing *terminates* an episode, unless ``terminate`` is false.
    ``limit`` steps *truncate* it; a finite-horizon model's limit is its horizon. Each reward is off by
    ±``noise``. With ``disguise``, a step that terminates reports the state it started from, as ``terminated``
    belongs to the transition. ``history`` lists every step as (episode, t, state, action, next state).
    """

    def __init__(
        self,
        mdp: MDP | FiniteHorizonMDP,
        *,
        limit: int | None = None,
        rho: ArrayLike | None = None,
        noise: float = 0.0,
        terminate: bool = True,
        disguise: bool = False,
        seed: int = 0,
    ) -> None:
        if isinstance(mdp, FiniteHorizonMDP):
            (P, self._r), limit, rho = mdp.stages, mdp.H, mdp.rho if rho is None else rho
        elif isinstance(mdp, MDP):
            P, self._r = mdp.P[None], mdp.r[None]
        else:
            raise InputError(f"mdp must be an MDP or a FiniteHorizonMDP, not {type(mdp).__name__}")
        self._terminal = terminal_states(mdp) & terminate
        live = ~self._terminal | self._terminal.all()
        self._first = as_distributions(live / live.sum() if rho is None else rho, "rho", (mdp.S,)).cumsum()
        self._next, self._offered, self._disguise = P.cumsum(axis=-1), mdp.offered, disguise
        self._limit = None if limit is None else as_count(limit, "limit", 1)
        self._noise, self._salt = as_real(noise, "noise", 0), as_count(seed, "seed")
        self.observation_space = gymnasium.spaces.Discrete(mdp.S, seed=self._salt)
        self.action_space = gymnasium.spaces.Discrete(mdp.A, seed=self._salt + 1)
        self.reward_range = (float(mdp.r.min()) - noise, float(mdp.r.max()) + noise)
        self.history: list[tuple[int, int, int, int, int]] = []
        self._state: int | None = None
        self._episode, self._t = -1, 0
        super().reset(seed=self._salt)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        # Environments with different seeds stay independent when a learner resets them all with one seed.
        super().reset(seed=None if seed is None else int(seed) + self._salt)
        self._state, self._t = self._draw(self._first), 0
        return self._state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        s, t = self._state, self._t
        if s is None:
            raise gymnasium.error.ResetNeeded("step was called with no episode under way; call reset first")
        a = int(action)
        if a != action or not 0 <= a < self._offered.shape[1] or not self._offered[s, a]:
            raise gymnasium.error.InvalidAction(f"state {s} does not offer the action {action!r}")
        successor = self._draw(self._next[t % len(self._next), s, a])
        reward = float(self._r[t % len(self._r), s, a])
        if self._noise:
            reward += self._noise if self.np_random.random() < 0.5 else -self._noise
        self._episode, self._t = self._episode + (t == 0), t + 1
        self.history.append((self._episode, t, s, a, successor))
        terminated, truncated = bool(self._terminal[successor]), self._t == self._limit
        self._state = None if terminated or truncated else successor
        return s if terminated and self._disguise else successor, reward, terminated, truncated, {}

    def _draw(self, cumulative: Any) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))


def terminal_states(mdp: MDP | FiniteHorizonMDP) -> Any:
    """Which states are absorbing and pay nothing, at every step."""
    steps = [mdp] if isinstance(mdp, MDP) else [MDP(P, r, 0) for P, r in zip(mdp.P, mdp.r, strict=True)]
    return np.all([NamedModel.numbered(step).terminal for step in steps], axis=0)


def in_environment(function: Any, build: dict[str, Any], *arguments: Any) -> tuple[Any, Any]:
    """What ``function`` returns in a fresh environment, and that environment's history."""
    env = Environment(**build)
    return function(env, *arguments), np.array(env.history, dtype=float).reshape(-1, 5)
