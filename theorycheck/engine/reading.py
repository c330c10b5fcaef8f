"""From the relations that a claim returned to the numbers that guide a search."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from theorycheck.engine.relations import Relation, aligned
from theorycheck.errors import InputError
from theorycheck.kernels.margins import margin, margins
from theorycheck.mdp.checks import Array

_NUMBERS = (float, np.float64, int)

UNMET = -10.0
"""The best score of a case that misses the assumptions. Trivial cases score from −4 to −3."""


class NotFinite(InputError):
    """A side is infinite or NaN."""


class Reading(NamedTuple):
    """One evaluation. ``score`` is positive exactly when the claim fails; nearer zero is nearer failing.

    ``size`` is the largest magnitude of a side, in relations where neither is zero, and ``lead`` holds
    the score and the gap that a climb should follow, with the widest slack in their relation if it has
    several entries.
    """

    score: float
    gap: float = -math.inf
    ratio: float = -math.inf
    size: float = 0.0
    informative: bool = False
    kinds: Mapping[str, bool] | None = None
    lead: tuple[float, float, float] = (-1.0, -math.inf, 0.0)
    faint: float = 0.0


def read(relations: list[Relation], relative: float, floor: float, focus: float | None = None) -> Reading:
    """The worst of the relations' entries.

    An entry that is always tight would hide the others from a climb. A ``focus`` in [0, 1) picks one entry
    to lead instead.
    """
    score, gap, ratio, size, informative, trivial = -1.0, -math.inf, -math.inf, 0.0, False, -1.0
    kinds: dict[str, bool] = {}
    widest = faint = 0.0
    chosen, within = (-1.0, 0.0) if focus is None else divmod(focus * len(relations), 1)
    lead = None
    for position, relation in enumerate(relations):
        small, large = relation.ordered()
        equal = relation.sign == "=="
        if type(small) in _NUMBERS and type(large) in _NUMBERS:
            a, b, c, lesser, greater, f = one = margin(float(small), float(large), equal, relative, floor)
            slack = 0.0
        else:
            small, large = _flat(relation)
            one, slack = margins(small, large, equal, relative, floor, np.empty(len(small)))
            a, b, c, lesser, greater, f = one
            if position == chosen and len(small):
                entry = int(within * len(small))
                one = margin(small[entry], large[entry], equal, relative, floor)
        if a != a:
            raise NotFinite(
                f"a side is not finite: {_brief(relation.lhs)} against {_brief(relation.rhs)}; "
                "keep such cases out with tc.assume, or with least= in a space"
            )
        counts = relation.informative
        if counts is None:
            counts = greater > 0 or (equal and b == 0)
        elif isinstance(counts, dict):
            kinds.update({kind: kinds.get(kind) or bool(np.any(met)) for kind, met in counts.items()})
            counts = any(np.any(met) for met in counts.values())
        elif isinstance(counts, np.ndarray):
            counts = counts.any()
        if position == chosen:
            lead = (one[0], one[1], slack) if counts else (one[0] - 3, -math.inf, 0.0)
        if not (counts or a > 0):
            trivial = max(trivial, a)
            continue
        informative, faint = True, faint or f
        if a > score:
            score = a
        if b > gap:
            gap, widest = b, slack
        if lesser > 0 and greater > size:
            size = greater
        if c > ratio and (a > 0 or not equal):
            ratio = c
    if not informative:
        return Reading(trivial - 3, kinds=kinds)
    if ratio == -math.inf and score <= 0 and all(relation.sign == "==" for relation in relations):
        ratio = 1.0
    return Reading(
        score, gap, ratio, size, True, kinds, lead if lead and score <= 0 else (score, gap, widest), faint
    )


def entry_scores(relation: Relation, relative: float, floor: float) -> Array:
    """The score of every entry, in the shape of the sides."""
    scores = np.zeros(aligned(relation.lhs, relation.rhs)[0].shape)
    margins(*_flat(relation), relation.sign == "==", relative, floor, scores.ravel())
    return scores


def _flat(relation: Relation) -> tuple[Array, Array]:
    small, large = aligned(*relation.ordered())
    return small.astype(float, order="C").ravel(), large.astype(float, order="C").ravel()


def _brief(side: Any) -> str:
    return np.array2string(np.asarray(side), threshold=8, precision=6).replace("\n", "")
