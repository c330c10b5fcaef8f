"""The catalogue: the checkable claims of the two sources, their errata, and the lemmas behind them.

Y. Chi, Y. Chen and Y. Wei, *Statistical and Algorithmic Foundations of Reinforcement Learning* ("the
tutorial"), and S. Dean, Cornell CS 4/5789, Lecture 22, *Exploration in MDPs* ("the lecture").
"""

import dataclasses
import difflib
import functools
import importlib
import json
import pkgutil
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from theorycheck.claims.notation import with_notation
from theorycheck.engine.claims import Claim
from theorycheck.errors import InputError

TOPICS = ("dp", "lemma", "generative", "online", "offline", "pg", "robust", "rlhf", "errata")
PINS = Path(__file__).with_name("pins")
TIGHTEST = "tightest: "
"""Starts the name of a pin that is a relation's tightest case. The others are named after their variants."""


def catalogue(*patterns: str, without: Iterable[str] = ()) -> list[Claim]:
    """The claims of the two sources.

    Args:
        patterns: Ids, topics or globs, such as ``"dp.*"``. With none, every claim.
        without: Patterns to leave out.
    """
    left_out = {claim.id for pattern in without for claim in select(_all(), [pattern])}
    return [claim for claim in select(_all(), patterns) if claim.id not in left_out]


def select(claims: Sequence[Claim], patterns: Sequence[str]) -> list[Claim]:
    """The claims that match. A topic stands for all its claims, and a pattern must match something."""

    def matches(claim: Claim, pattern: str) -> bool:
        return claim.id == pattern or fnmatchcase(claim.id, pattern) or claim.id.startswith(f"{pattern}.")

    for pattern in patterns:
        if not any(matches(claim, pattern) for claim in claims):
            ids = [claim.id for claim in claims]
            near = [id for id in ids if pattern in id][:3] or difflib.get_close_matches(
                pattern, ids, cutoff=0.5
            )
            hint = f"; did you mean {' or '.join(near)}?" if near else ""
            raise InputError(f"no claim matches {pattern!r}{hint}")
    return [claim for claim in claims if not patterns or any(matches(claim, p) for p in patterns)]


@functools.cache
def _all() -> list[Claim]:
    found: dict[str, Claim] = {}
    for entry in pkgutil.walk_packages(__path__, f"{__name__}."):
        for value in vars(importlib.import_module(entry.name)).values():
            if isinstance(value, Claim) and found.setdefault(value.id, value) is not value:
                raise InputError(f"{value.location}: the id {value.id} is taken")
    return sorted(map(_completed, found.values()), key=lambda claim: TOPICS.index(claim.id.partition(".")[0]))


def _completed(claim: Claim) -> Claim:
    """The claim with what is kept apart from its declaration: its notation and its pins."""
    file = PINS / f"{claim.id}.json"
    pins = json.loads(file.read_bytes()) if file.exists() else claim.pins
    return dataclasses.replace(with_notation(claim), pins=pins)
