"""Ten lessons on the proofs behind the catalogue, in reading order."""

from collections.abc import Iterable
from typing import Any

from theorycheck.lessons import (
    contraction,
    duality,
    exploration,
    gradients,
    optimism,
    overestimation,
    pessimism,
    preferences,
    simulation,
    two_points,
)

LESSONS = (
    contraction.LESSON,
    simulation.LESSON,
    overestimation.LESSON,
    exploration.LESSON,
    optimism.LESSON,
    pessimism.LESSON,
    two_points.LESSON,
    gradients.LESSON,
    duality.LESSON,
    preferences.LESSON,
)


def lessons_for(claim_ids: Iterable[str]) -> list[dict[str, Any]]:
    """The lessons on any of these claims, worked out, as `Record.lessons` holds them."""
    ids = set(claim_ids)
    return [lesson.worked() for lesson in LESSONS if ids.intersection(lesson.claims)]
