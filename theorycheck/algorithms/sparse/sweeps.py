"""V* of a discounted sparse model by repeated passes, in two ways that suit opposite kinds of model."""

import numpy as np

from theorycheck.algorithms.sparse.systems import ACCURACY, ROUNDING, by_distance, in_a_band, rows_of, settle
from theorycheck.algorithms.tables import masked
from theorycheck.kernels.linear import maximise
from theorycheck.kernels.sparse import chain_pass, gather_chain, greedy_pass, longest_rows
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

_SHRINK = 30  # a policy that may yet be replaced is evaluated only until its change has shrunk this much
_QUICK = 0.9  # a chain mixes quickly if a pass leaves less than this of the span, on average
_LEEWAY = 2  # the factor by which the span may lag behind that
_POLICIES = 100  # about ten serve a model that mixes quickly, unless rounding keeps the span from closing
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
        self.rewards = np.empty(mdp.S)

    def on_the_span(self) -> Array | None:
        """For a model that mixes quickly. The values w are kept up to a constant.

        V* lies between Tw + γh·min(Tw − w) and the same with max (MacQueen, 1966).
        """
        mdp, states = self.mdp, np.arange(self.mdp.S, dtype=np.uint32)
        self._arrange(states)
        w, priced, Tw, changed = np.zeros(mdp.S), np.zeros(mdp.S), np.empty(mdp.S), states
        maximise(self.r, Tw)
        for _ in range(_POLICIES):
            step, low, high = Tw - w, Tw.min(), Tw.max()
            least, most = step.min(), step.max()
            span, level = most - least, mdp.gamma * mdp.h * (least + most) / 2
            size = max(abs(low + level), abs(high + level))
            floor = max(2 * ACCURACY * size / mdp.h, ROUNDING * max(high, -low))
            if span <= floor:
                return Tw + level
            self._gather(changed, leave=False)
            Tw -= (low + high) / 2
            # The fewer actions changed, the likelier that this policy is the last.
            enough, allowed = max(floor / 2, span * min(1 / _SHRINK, len(changed) / mdp.S)), _LEEWAY * span
            while span > enough:
                w, Tw = Tw, w
                least, most = chain_pass(self.chain, self.rewards, w, Tw)
                span, allowed = most - least, _QUICK * allowed
                if span > allowed:
                    return None
            # Two actions' values have moved apart by at most the span of what w has moved.
            self.lead -= np.ptp(w - priced)
            priced[:] = w
            changed = self._improve(np.flatnonzero(self.lead <= 0).astype(np.uint32), w, Tw)
        return None

    def in_place(self) -> Array | None:
        """For a model that mixes slowly. It keeps the states in the order of falling value.

        A good policy moves towards higher values, so a pass in that order carries them along whole paths.
        """
        mdp, rounds, spent, is_narrow = self.mdp, 0, 0, True
        best = self.r.max(axis=1)
        order = by_distance(mdp.transitions, best.argmax(keepdims=True), whole=True)
        V = np.full(mdp.S, best.min() * mdp.h)  # from below, so that it rises first where the rewards are
        self._arrange(order)
        while spent < _PATIENCE:
            before, rounds = V.copy(), rounds + 1
            changed = self._improve(order, V, V)
            change, floor = np.abs(V - before).max(), max(ACCURACY / mdp.h, ROUNDING) * np.abs(V).max()
            if change <= floor:
                return V
            # Sorting is dear, so it grows rare as the order settles. It would also spoil a band.
            if rounds > 1 and rounds.bit_count() == 1 and not is_narrow:
                order = order[np.argsort(-V[order], kind="stable")]
                self._arrange(order)
                changed = order
            self._gather(order if rounds == 1 else changed, leave=True)
            x = in_a_band(self.chain, self.rewards) if is_narrow else None
            is_narrow, passes = x is not None, _BAND_PASSES
            if x is None:
                x, share = V[order], min(1 / _SHRINK, len(changed) / mdp.S)
                _, passes = settle(self.chain, self.rewards, x, max(floor / 2, share * change))
            V[order] = x
            spent += passes + 4 * mdp.A  # a backup takes about four passes for each action
        return None

    def _arrange(self, order: Array) -> None:
        """Give each state the place in the chain that it has in an order. Every row must then be gathered."""
        self.rank = _ranks(order)
        np.cumsum(self.widths[order], out=self.chain[0][1:])

    def _gather(self, states: Array, leave: bool) -> None:
        gamma = self.mdp.gamma
        gather_chain(
            self.rows, self.r, gamma, self.policy, states, self.rank, self.chain, self.rewards, leave
        )

    def _improve(self, states: Array, V: Array, TV: Array) -> Array:
        """Back up the ``states``, and return those whose action changed."""
        earlier = self.policy.copy()
        greedy_pass(self.rows, self.r, self.mdp.gamma, states, V, TV, self.policy, self.lead)
        return np.flatnonzero(self.policy != earlier).astype(np.uint32)
