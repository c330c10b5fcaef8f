"""V* of a discounted sparse model by repeated passes, in two ways that suit opposite kinds of model."""

import itertools

import numpy as np

from theorycheck.algorithms.sparse.passes import levelling, settle, settle_quickly, small_change, value_pass
from theorycheck.algorithms.sparse.systems import by_distance, in_a_band, rows_of
from theorycheck.algorithms.tables import masked
from theorycheck.kernels.linear import maximise
from theorycheck.kernels.sparse import gather_chain, greedy_pass, longest_rows
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

_SHRINK = 30  # a policy that may yet be replaced is evaluated only until its change has shrunk this much
_QUICK_SHRINK = 10  # the same where the chain mixes quickly, since there most states skip their backup
_POLICIES = 100  # about ten serve a model that mixes quickly, unless rounding keeps the values from settling
_BAND_PASSES = 50  # what a solve in a band costs
_PATIENCE = 6000  # passes in all; beyond that, solving each policy's equations is quicker


def _ranks(order: Array) -> Array:
    """The place of each state in an order."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=order.dtype)
    return rank


class Sweeps:
    """Modified policy iteration. Each method returns V*, or None if it is too slow for this model.

    Either way ``policy`` is the best that was found.
    """

    def __init__(self, mdp: SparseMDP) -> None:
        self.mdp, self.rows, self.r = mdp, rows_of(mdp.transitions), masked(mdp, mdp.r)
        self.policy, self.lead = self.r.argmax(axis=1).astype(np.uint32), np.zeros(mdp.S)
        self.widths = longest_rows(self.rows[0], mdp.A)
        room = int(self.widths.sum())
        self.chain = np.zeros(mdp.S + 1, np.uint32), np.empty(room, np.uint32), np.empty(room)
        self.states, self.rewards = np.arange(mdp.S, dtype=np.uint32), np.empty(mdp.S)
        self.best_rewards = np.empty(mdp.S)
        maximise(self.r, self.best_rewards)
        # Until `when_mixing` has better: from below, so that the values rise first where the rewards are.
        self.start = np.full(mdp.S, self.best_rewards.min() * mdp.h)

    def when_mixing(self) -> Array | None:
        """For a model that mixes quickly."""
        self._arrange(self.states)
        V, priced = self.best_rewards.copy(), np.zeros(self.mdp.S)
        changed, level = self.states, levelling(self.chain, self.mdp.h)
        one_pass = value_pass(self.chain, self.rewards)
        for _ in range(_POLICIES):
            share = 1 / _QUICK_SHRINK if len(changed) else 0
            left = settle_quickly(one_pass, level, V, small_change(V, self.mdp.h), share)
            if left is None:
                return None
            # Two actions' values have moved apart by at most the span of what V has moved.
            self.lead -= np.ptp(V - priced)
            self.start = priced = V.copy()
            change, changed = self._improve(np.flatnonzero(self.lead <= 0).astype(np.uint32), priced, V)
            if max(change, left) <= small_change(V, self.mdp.h):
                return V
            self._gather(changed)
        return None

    def by_falling_value(self) -> Array | None:
        """For a model that mixes slowly. It keeps the chain's states in the order of falling value.

        A good policy moves towards higher values, so a pass in that order carries them along whole paths.
        """
        mdp, rounds, spent, is_narrow = self.mdp, 0, 0, True
        order = by_distance(mdp.transitions, self.best_rewards.argmax(axis=0, keepdims=True), whole=True)
        V = self.start
        # Later backups read the model as it lies in memory, which is several times quicker, from either end.
        routes = itertools.chain([order], itertools.cycle([self.states[::-1].copy(), self.states]))
        while spent < _PATIENCE:
            rounds += 1
            change, changed = self._improve(next(routes), V, V)
            if change <= (floor := small_change(V, self.mdp.h)):
                return V
            share = min(1 / _SHRINK, len(changed) / mdp.S)
            if rounds == 1:
                self._arrange(order)
            elif rounds.bit_count() == 1 and not is_narrow:
                # Sorting is dear, so it grows rare as the order settles. It would also spoil a band.
                order = order[np.argsort(-V[order], kind="stable")]
                self._arrange(order)
            else:
                self._gather(changed)
            x = in_a_band(self.chain, self.rewards) if is_narrow else None
            is_narrow, passes = x is not None, _BAND_PASSES
            if x is None:
                x = V[order]
                _, passes = settle(self.chain, self.rewards, x, max(floor / 2, share * change))
            V[order] = x
            spent += passes + 2 * mdp.A  # a backup takes about two passes for each action
        return None

    def _arrange(self, order: Array) -> None:
        """Write the whole chain, with each state at the place that it has in an order."""
        self.rank = _ranks(order)
        np.cumsum(self.widths[order], out=self.chain[0][1:])
        self._gather(self.states)

    def _gather(self, states: Array) -> None:
        gather_chain(
            self.rows, self.r, self.mdp.gamma, self.policy, states, self.rank, self.chain, self.rewards
        )

    def _improve(self, states: Array, V: Array, TV: Array) -> tuple[float, Array]:
        """Back up the ``states``. The largest change in a value, and the states whose action changed."""
        earlier, gamma = self.policy.copy(), self.mdp.gamma
        change = greedy_pass(self.rows, self.r, gamma, states, V, TV, self.policy, self.lead, 0.0, 0.0)
        return change, np.flatnonzero(self.policy != earlier).astype(np.uint32)
