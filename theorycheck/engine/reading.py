"""From the relations that a claim returned to the numbers that guide a search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from theorycheck.engine.relations import Relation, aligned, coarseness, truths
from theorycheck.errors import InputError
from theorycheck.kernels.margins import Margins, margin, margins
from theorycheck.validation import Array

_NUMBERS = (float, np.float64, int)

UNMET = -10.0
"""The best score of a case that misses the assumptions. Trivial cases score from −4 to −3."""


class NotFinite(InputError):
    """A side is NaN, or infinite where that breaks the relation."""


class Reading(NamedTuple):
    """One evaluation in floats. ``score`` is positive when it fails by more than the tolerance.

    ``size`` is the largest magnitude of a side, in relations where neither is zero. ``lead`` holds the score
    and the gap that a climb should follow, with the widest slack in their relation if it has several
    entries. ``margins`` has each relation's own figures. ``ratios`` has the label (or else the place), the
    sign and the ratio of each relation that was informative.
    """

    score: float
    gap: float = -math.inf
    ratio: float = -math.inf
    size: float = 0.0
    informative: bool = False
    kinds: Mapping[str, bool] | None = None
    lead: tuple[float, float, float] = (-1.0, -math.inf, 0.0)
    margins: Sequence[Margins] = ()
    ratios: Sequence[tuple[str | int, str, float]] = ()

    @property
    def widest_gap(self) -> float:
        """The largest gap of any relation, informative or not."""
        return max((gap for _, gap, *_ in self.margins), default=self.gap)


def read(relations: list[Relation], relative: float, floor: float, focus: float | None = None) -> Reading:
    """The worst of the relations' entries.

    An entry that is always tight would hide the others from a climb. A ``focus`` in [0, 1) picks one entry
    to lead instead.
    """
    worst, worst_gap, worst_ratio, size, informative, trivial = -1.0, -math.inf, -math.inf, 0.0, False, -1.0
    kinds: dict[str, bool] = {}
    chosen, within = (-1.0, 0.0) if focus is None else divmod(focus * len(relations), 1)
    lead, widest, each, ratios = None, 0.0, [], []
    for position, relation in enumerate(relations):
        small, large = relation.ordered()
        equal, slack = relation.sign == "==", 0.0
        if type(small) is int and type(large) is int:
            figures = leading = _whole_margin(small, large, equal)
        elif type(small) in _NUMBERS and type(large) in _NUMBERS:
            figures = leading = margin(float(small), float(large), equal, relative, floor)
        else:
            small, large, share, least = _flat(relation, relative, floor)
            figures, slack = margins(small, large, equal, share, least, np.empty(len(small)))
            leading = figures
            if position == chosen and len(small):
                entry = int(within * len(small))
                leading = margin(small[entry], large[entry], equal, share, least)
        each.append(figures)
        score, gap, ratio, lesser, greater, _ = figures
        if score != score:
            raise NotFinite(
                f"a side is not finite: {_brief(relation.lhs)} against {_brief(relation.rhs)}; "
                "keep such cases out with tc.assume, or with least= in a space"
            )
        counts = relation.informative
        if counts is None:
            counts = greater > 0 or (equal and gap == 0)
        elif isinstance(counts, dict):
            reached = {kind: bool(truths(met).any()) for kind, met in counts.items()}
            kinds.update({kind: kinds.get(kind) or met for kind, met in reached.items()})
            counts = any(reached.values())
        elif type(counts) is not bool and type(counts) is not np.bool_:
            counts = truths(counts).any()
        if position == chosen:
            lead = (leading[0], leading[1], slack) if counts else (leading[0] - 3, -math.inf, 0.0)
        if not (counts or score > 0):
            trivial = max(trivial, score)
            continue
        informative = True
        ratios.append((relation.label or position, relation.sign, ratio))
        if score > worst:
            worst = score
        if gap > worst_gap:
            worst_gap, widest = gap, slack
        if lesser > 0 and greater > size:
            size = greater
        if ratio > worst_ratio and (score > 0 or not equal):
            worst_ratio = ratio
    if not informative:
        return Reading(trivial - 3, kinds=kinds, margins=each)
    if worst_ratio == -math.inf and worst <= 0 and all(relation.sign == "==" for relation in relations):
        worst_ratio = 1.0
    if lead is None or worst > 0:
        lead = worst, worst_gap, widest
    return Reading(worst, worst_gap, worst_ratio, size, True, kinds, lead, each, ratios)


def _whole_margin(small: int, large: int, equal: bool) -> Margins:
    """Python's integers are exact, so they need no tolerance, and may be too large for a float."""
    unit = 1 << max(max(abs(small), abs(large)).bit_length() - 900, 0)
    score, _, ratio, lesser, greater, _ = margin(small / unit, large / unit, equal, 0.0, 1e-300)
    gap = abs(small - large) if equal else small - large
    return max(score, 1e-300) if gap > 0 else min(score, 0.0), gap / unit, ratio, lesser, greater, 0.0


def entry_scores(relation: Relation, relative: float, floor: float) -> Array:
    """The score of every entry, in the shape of the sides."""
    if type(relation.lhs) is int and type(relation.rhs) is int:
        return np.array(_whole_margin(*relation.ordered(), relation.sign == "==")[0])
    scores = np.zeros(aligned(relation.lhs, relation.rhs)[0].shape)
    small, large, relative, floor = _flat(relation, relative, floor)
    margins(small, large, relation.sign == "==", relative, floor, scores.ravel())
    return scores


def _flat(relation: Relation, relative: float, floor: float) -> tuple[Array, Array, float, float]:
    """The smaller and the larger side in floats, and the tolerance at their own precision."""
    small, large = aligned(*relation.ordered())
    if small.itemsize < 8 or large.itemsize < 8:
        wider = max(coarseness(small, large) / relative, 1)
        relative, floor = relative * wider, floor * wider
    return small.astype(float, order="C").ravel(), large.astype(float, order="C").ravel(), relative, floor


def _brief(side: Any) -> str:
    return np.array2string(np.asarray(side), threshold=8, precision=6).replace("\n", "")
