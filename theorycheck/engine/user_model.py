"""Running general claims on one model of the user's, always inside what each claim declares."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from theorycheck.engine.claims import Claim
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.library import fixed
from theorycheck.spaces.space import Space

_LEAST_CASES = 30
_FULL_BUDGET_UP_TO = 500  # transition probabilities; a larger model gets fewer cases in proportion


def standard_form(mdp: MDP, rewards: tuple[float, float] = (0, 1)) -> tuple[MDP, list[str]]:
    """The model with every action offered and its rewards in a range, and what had to change.

    Rewards already in the range stay as they are. The optimal policies are the same in any case.
    """
    (least, most), lo, hi = rewards, mdp.r.min(), mdp.r.max()
    r, notes = mdp.r, []
    if lo < least or hi > most:
        r = np.clip(least + (most - least) * ((r - lo) / (hi - lo or 1)), least, most)
        notes.append(
            f"where [{least:g}, {most:g}] is assumed, the rewards were rescaled to it from [{lo:g}, {hi:g}]"
        )
    if mdp.allowed is not None:
        notes.append("for the claims, each action that a state does not offer repeats its first action")
    return MDP(mdp.P, r, mdp.gamma), notes


def applicable(claims: Sequence[Claim], mdp: MDP) -> tuple[list[Claim], list[str]]:
    """The claims that can take this model, and notes on what is changed or left out."""
    kept, changes, left_out = [], {}, defaultdict(list)
    for claim in claims:
        if reason := _obstacle(claim, mdp):
            left_out[reason].append(claim.id)
        else:
            kept.append(claim)
            changes.update(dict.fromkeys(standard_form(mdp, _rewards(claim))[1]))
    omissions = [f"left out {', '.join(ids)}: {reason}" for reason, ids in left_out.items()]
    if not kept:
        raise InputError("; ".join(["none of these claims applies to this model", *omissions]))
    return kept, [*changes, *omissions]


def on_model(claim: Claim, mdp: MDP) -> Claim:
    """The claim with this model fixed. Its other inputs take the model's sizes, and are still searched."""
    if reason := _obstacle(claim, mdp):
        raise InputError(f"{claim.id} does not apply to this model: {reason}")
    spaces = _spaces(claim, standard_form(mdp, _rewards(claim))[0])
    cases = max(_LEAST_CASES, round((claim.cases or 1000) * min(1, _FULL_BUDGET_UP_TO / mdp.P.size)))
    return claim.with_options(
        cases=cases, proof=None, provable=False, examples=(), variants=(), pins={}
    ).changed(**spaces)


def _obstacle(claim: Claim, mdp: MDP) -> str | None:
    """Why the claim cannot take this model as its input ``mdp``, or None if it can."""
    space = claim.spaces.get("mdp")
    names = [] if space is None or space.recipe or not space.carries_gamma else [b.name for b in space.blocks]
    if names != ["P", "r"]:
        return "no input is mdp=spaces.mdps(…)"
    if claim.expected:
        return "expected to be refuted, which one model need not show"
    discounts = claim.domain.blocks[0]
    if not discounts.lo <= mdp.gamma <= discounts.hi:
        return f"declared for γ from {discounts.lo:g} to {discounts.hi:g}"
    sizes = [("S", "states", mdp.S, claim.models_up_to), ("A", "actions", mdp.A, claim.actions_up_to)]
    for axis, word, size, up_to in sizes:
        lo, hi = claim.domain.ranges[axis]
        declared = any(space.sizes.get(axis) for space in claim.spaces.values())
        # A range that nobody wrote down only keeps the search small, and assumes nothing.
        if (declared or up_to) and not lo <= size <= (up_to or hi):
            return f"declared for {lo} to {up_to or hi} {word}"
    try:
        Domain(_spaces(claim, mdp))
    except InputError as error:
        return str(error)
    return None


def _rewards(claim: Claim) -> tuple[float, float]:
    block = claim.spaces["mdp"].blocks[1]
    return block.lo, block.hi


def _spaces(claim: Claim, mdp: MDP) -> dict[str, Space]:
    """The claim's spaces at the model's sizes."""

    def resized(space: Space) -> Space:
        sizes = {axis: None if axis in ("S", "A") else span for axis, span in space.sizes.items()}
        return dataclasses.replace(space, sizes=sizes)

    return {name: resized(space) for name, space in claim.spaces.items()} | {"mdp": fixed(mdp)}
