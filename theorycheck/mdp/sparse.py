"""A model that holds only its possible transitions. It is also the one form in which γ may be 1."""

import functools
import math
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.mdp.description import Description
from theorycheck.mdp.model import MDP, action_sets, frozen
from theorycheck.validation import MAX_ENTRIES, Array, as_array, as_numbers, as_real

MAX_TRANSITIONS = 100_000_000
"""The most transitions, and the most pairs, of a sparse model: 1.2 GB for each."""

FEW_STATES = 512
"""Up to here a dense table is small, and is solved to its last digits."""

_SHARE = 0.05  # of the entries; with more, dense loops are as quick
_EPS = float(np.finfo(float).eps)


def check_limits(S: int, A: int, transitions: int) -> None:
    """Refuse a model that is too large even for the sparse form. Call this before allocating it."""
    if max(transitions, int(S) * int(A)) > MAX_TRANSITIONS:
        raise InputError(
            f"the model has {int(S) * int(A):,} state-action pairs and {transitions:,} transitions; "
            f"the limit is {MAX_TRANSITIONS:,} of each"
        )


class SparseMDP(MDP):
    """An `MDP` whose kernel is the SciPy matrix ``transitions``, with the row ``s * A + a`` for each pair.

    The loaders make it. The row of an action that is not offered is empty. ``P`` builds the dense table when
    it is first read, and refuses if that is too large.
    """

    transitions: Any

    def __init__(
        self, transitions: Any, r: ArrayLike, gamma: float, allowed: ArrayLike | None = None
    ) -> None:
        gamma, r = as_real(gamma, "gamma", 0, 1), as_numbers(r, "r")
        if r.ndim != 2 or transitions.shape != (r.size, len(r)):
            raise InputError(f"r of shape {r.shape} does not fit transitions of shape {transitions.shape}")
        S, A = r.shape
        check_limits(S, A, transitions.nnz)
        mask = action_sets(allowed, S, A)
        if mask is not None:
            r = np.where(mask, r, r[np.arange(S), mask.argmax(axis=1)][:, None])
        r = frozen(as_array(r, "r"))
        if np.abs(r).max() > 1e300 * max(1 - gamma, _EPS):
            raise InputError("the rewards are too large: max |r| / (1 − gamma) must stay below 1e300")
        self.__dict__.update(transitions=_laws(transitions, A, mask), r=r, gamma=gamma)
        self.__dict__.update(S=S, A=A, allowed=mask, exact=False)

    @functools.cached_property
    def P(self) -> Array:  # type: ignore[override]
        self._check_room()
        P = self.transitions.toarray().reshape(self.S, self.A, self.S)
        s, a = np.nonzero(~self.offered)
        P[s, a] = P[s, self.offered.argmax(axis=1)[s]]
        P.flags.writeable = False
        return np.asarray(P)

    def check_ordinary(self) -> None:
        """Refuse on behalf of an algorithm that needs ``P``, and a discount below 1."""
        if self.gamma == 1:
            raise InputError(
                "this needs a gamma below 1; only solve, evaluate and bellman plan with gamma = 1"
            )
        self._check_room()

    def _check_room(self) -> None:
        if self.S * self.A * self.S > MAX_ENTRIES:
            raise InputError(
                f"this needs a dense model, and {self.S:,} states with {self.A:,} actions are past the limit "
                f"of {MAX_ENTRIES:,} entries for one. solve, evaluate, bellman, occupancy, sample_counts, "
                "model_based, load_log, coverage and save_mdp take a sparse model as it is"
            )

    @property
    def h(self) -> float:
        return math.inf if self.gamma == 1 else 1 / (1 - self.gamma)

    def description(self) -> Description:
        self.check_ordinary()
        return super().description()

    def replace(self, **changes: Any) -> MDP:
        if "P" in changes:
            return super().replace(**changes)
        fields = {"r": self.r, "gamma": self.gamma, "allowed": self.allowed, **changes}
        rows = self.transitions
        if (
            "allowed" in changes
        ):  # as in a dense model, an action that was not offered copies the first that is
            actions = np.where(self.offered, np.arange(self.A), self.offered.argmax(axis=1)[:, None])
            rows = rows[(np.arange(self.S)[:, None] * self.A + actions).ravel()]
        return SparseMDP(rows, **fields)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, MDP)
            and self.gamma == other.gamma
            and np.array_equal(self.r, other.r)
            and np.array_equal(self.offered, other.offered)
            and (self.transitions != transitions_of(other)).nnz == 0
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "P"}

    def __repr__(self) -> str:
        return f"SparseMDP(S={self.S}, A={self.A}, gamma={self.gamma}, {self.transitions.nnz:,} transitions)"


def from_rows(transitions: Any, r: ArrayLike, gamma: float, allowed: ArrayLike | None = None) -> MDP:
    """The model of a SciPy matrix with the row ``s * A + a`` for each pair, in the form that suits it."""
    pairs, S = transitions.shape
    is_thin = S > FEW_STATES and transitions.nnz <= _SHARE * pairs * S
    if is_thin or pairs * S > MAX_ENTRIES or as_real(gamma, "gamma", 0, 1) == 1:
        return SparseMDP(transitions, r, gamma, allowed)
    return MDP(transitions.toarray().reshape(S, -1, S), r, gamma, allowed)


def transitions_of(mdp: MDP) -> Any:
    """Any model's kernel in the form of `SparseMDP.transitions`."""
    if isinstance(mdp, SparseMDP):
        return mdp.transitions
    P = mdp.P if mdp.allowed is None else mdp.P * mdp.allowed[..., None]
    return scipy.sparse.csr_array(P.reshape(-1, mdp.S))


def pair_laws(mdp: MDP) -> Any:
    """``P`` with a row for each pair, dense or sparse as the model is. Read only the offered pairs' rows."""
    return mdp.transitions if isinstance(mdp, SparseMDP) else mdp.P.reshape(-1, mdp.S)


def is_matrix(value: Any) -> bool:
    """Whether this is a SciPy matrix. An array is answered without loading SciPy's sparse package."""
    return not isinstance(value, np.ndarray) and scipy.sparse.issparse(value)


def count_rows(counts: Any, S: int, A: int) -> Any:
    """A private matrix with a row for each pair, from ``counts[s, a, s']`` or from such a matrix."""
    if not is_matrix(counts):
        counts = as_array(counts, "counts", (S, A, S)).reshape(-1, S)
    elif counts.shape != (S * A, S):
        raise InputError(f"counts must have shape {(S * A, S)}, a row for each pair, not {counts.shape}")
    rows = scipy.sparse.csr_array(counts, dtype=float, copy=True)
    rows.check_format(full_check=True)  # the kernels trust its indices
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if (wrong := ~((rows.data > 0) & (rows.data < 2**63) & (rows.data == np.floor(rows.data)))).any():
        i = int(wrong.argmax())
        where = [*divmod(int(rows.indptr.searchsorted(i, side="right")) - 1, A), int(rows.indices[i])]
        raise InputError(f"counts{where} is {rows.data[i]}; counts are whole numbers from 0 to 2**63")
    return rows


def _laws(matrix: Any, A: int, mask: Array | None) -> Any:
    """A private copy with sorted rows that sum to 1, by the rules of `as_distributions`."""
    given = scipy.sparse.csr_array(matrix)
    given.check_format(full_check=True)  # the kernels trust its indices
    rows = scipy.sparse.csr_array(
        (given.data.astype(float), given.indices.astype(np.int32), given.indptr.astype(np.int32)), given.shape
    )
    offered = np.ones(rows.shape[0], dtype=bool) if mask is None else mask.ravel()
    rows.sum_duplicates()
    if mask is not None:
        rows.data[np.repeat(~offered, np.diff(rows.indptr))] = 0

    def place(row: int) -> str:
        return f"P at state {row // A}, action {row % A}"

    invalid = ~((rows.data >= -1e-15) & (rows.data < np.inf))  # 1 − Σp can land a few ulps below zero
    if invalid.any():
        i = int(invalid.argmax())
        raise InputError(
            f"{place(int(rows.indptr.searchsorted(i, side='right')) - 1)}: the probability of outcome "
            f"{rows.indices[i]} is {rows.data[i]}; probabilities must be finite and not negative"
        )
    np.maximum(rows.data, 0, out=rows.data)
    rows.eliminate_zeros()
    sums, lengths = rows @ np.ones(rows.shape[1]), np.diff(rows.indptr)
    miss = np.where(offered, np.abs(sums - 1), 0)
    if (wrong := miss > 1e-6 * (1 + lengths / 2)).any():
        row = int(wrong.argmax())
        raise InputError(f"{place(row)}: the probabilities sum to {sums[row]:.10g}, not 1")
    if (rounded := miss > 4 * _EPS * lengths).any():
        rows.data /= np.repeat(np.where(rounded, sums, 1), lengths)
    for part in (rows.data, rows.indices, rows.indptr):
        part.flags.writeable = False
    return rows
