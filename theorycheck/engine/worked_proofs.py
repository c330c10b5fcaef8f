"""The prover's proof of a claim, with the numbers of one small case."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck.engine.cases import encode
from theorycheck.engine.claims import Claim
from theorycheck.engine.climbs import climb
from theorycheck.engine.probe import Probe
from theorycheck.engine.reading import UNMET
from theorycheck.engine.relations import relations_of
from theorycheck.engine.user_model import standard_form
from theorycheck.errors import InputError
from theorycheck.kernels.moves import BOX, INTEGER, SIMPLEX
from theorycheck.mdp.model import MDP
from theorycheck.prover.attempt import Reading, proved_readings
from theorycheck.prover.concrete import Concrete
from theorycheck.prover.terms import OutOfEffort, session
from theorycheck.prover.tracing import Path, Subject
from theorycheck.prover.writing.worked import worked
from theorycheck.spaces.domain import Domain, Layout, Point
from theorycheck.spaces.families import uniform_at
from theorycheck.validation import Array

_EFFORT = 6_000_000  # the proof has been found once already, so this only ends a runaway evaluation
_SIZES, _OTHER_SIZE = {"A": 2}, 3  # large enough that a maximum and a mean differ, small enough to read
_GAMMA = 0.9
_GRIDS = (10, 100, 0)  # tenths read best, but may miss an assumption such as Σx = 1
_DRAWS, _PATIENCE = 20, 600
_MOST_COUNT = 3  # above the least of an integer input, which is often a number of iterations


def worked_proof(claim: Claim, mdp: MDP | None = None, gamma: float | None = None) -> dict[str, Any]:
    """The stored ``inputs`` of a case, and the proof at it. The claim must be one that `prove` proves.

    The case has the model ``mdp`` and the discount ``gamma`` where those are given.
    """
    probe = Probe(claim)
    subject = Subject(claim.__wrapped__, claim.domain, claim.code.co_filename, relations_of)
    sizes, blocks = _chosen(claim.domain, mdp, gamma)
    with session(_EFFORT), np.errstate(all="ignore"):
        try:
            for reading in _nearest_first(proved_readings(subject), sizes, mdp is not None):
                for point in _examples(probe, {**sizes, **blocks, **reading.given}):
                    concrete = Concrete(reading.paths[0].symbols, point, _floor(probe, point))
                    if path := next((path for path in reading.paths if _is_taken(path, concrete)), None):
                        return {"inputs": encode(point.described()), **worked(reading, path, concrete)}
        except OutOfEffort:
            raise InputError(f"the proof of {claim.id} is too long to work through with numbers") from None
    raise InputError(f"no small case was found that meets the assumptions of {claim.id}")


def _chosen(domain: Domain, mdp: MDP | None, gamma: float | None) -> tuple[dict[str, int], dict[int, Any]]:
    """The sizes of the case, and the blocks that are not to be drawn, by number."""
    sizes = {
        axis: min(max(_SIZES.get(axis, _OTHER_SIZE), lo), hi) for axis, (lo, hi) in domain.ranges.items()
    }
    lo, hi = domain.blocks[0].lo, domain.blocks[0].hi
    gamma = mdp.gamma if mdp else gamma
    if gamma is not None and not domain.has_gamma:
        raise InputError("this claim has no discounted model, so it takes no --mdp or --gamma")
    if gamma is not None and not lo <= gamma <= hi:
        raise InputError(f"this claim is declared for γ from {lo:g} to {hi:g}, not {gamma:g}")
    blocks: dict[int, Any] = {0: min(max(_GAMMA, lo), hi) if gamma is None else gamma}
    if mdp is not None:
        blocks |= _model_blocks(domain, mdp)
        sizes |= {"S": mdp.S, "A": mdp.A}
    return sizes, blocks


def _model_blocks(domain: Domain, mdp: MDP) -> dict[int, Any]:
    """The model as the blocks of the claim's first input that is one."""
    b = 1
    for space in domain.spaces.values():
        if space.carries_gamma and not space.recipe and [block.name for block in space.blocks] == ["P", "r"]:
            break
        b += len(space.blocks)
    else:
        raise InputError("no input of this claim is spaces.mdps(…), so it takes no --mdp")
    for axis, noun, size in (("S", "states", mdp.S), ("A", "actions", mdp.A)):
        lo, hi = domain.ranges[axis]
        if not lo <= size <= hi:
            raise InputError(f"this claim is worked on models of {lo} to {hi} {noun}, not {size}")
    rewards = domain.blocks[b + 1]
    return {b: mdp.P, b + 1: standard_form(mdp, (rewards.lo, rewards.hi))[0].r}


def _nearest_first(readings: list[Reading], sizes: dict[str, int], must_match: bool) -> list[Reading]:
    """Where there is a proof for each of some sizes, those nearest to the sizes wanted."""

    def distance(reading: Reading) -> int:
        return sum(abs(reading.given.get(axis, n) - n) for axis, n in sizes.items())

    kept = [reading for reading in reversed(readings) if not must_match or distance(reading) == 0]
    return sorted(kept, key=distance)


def _examples(probe: Probe, fixed: dict[Any, Any]) -> Iterator[Point]:
    """Cases that meet the assumptions, with some sizes and blocks fixed. The most readable come first."""
    layout, rng = probe.claim.domain.layout(fixed), np.random.default_rng(0)
    frozen, values = np.zeros(layout.size, dtype=bool), np.zeros(layout.size)
    for b in (key for key in fixed if isinstance(key, int)):
        frozen[layout.slices[b]], values[layout.slices[b]] = True, np.ravel(fixed[b])

    def drawn(grid: int) -> Point:
        x = np.where(frozen, values, _plain_draw(layout, fixed[0], rng, grid))
        inside = layout.confined(x.copy())  # which would turn 8 into 8.000000000000002
        return Point(layout, x) if np.allclose(x, inside.x, rtol=1e-14, atol=0) else inside

    def score(point: Point) -> float:
        """Positive if the case meets the assumptions. No informative case is better than another."""
        reading = probe.read(point)
        return -UNMET if reading.informative else reading.score - UNMET

    def merit(point: Point) -> tuple[float, bool]:
        """Of equals, one in which no single number is 0, as that makes whole terms vanish."""
        shaped = zip(layout.domain.blocks, layout.slices, layout.shapes, strict=True)
        scalars = [cut for block, cut, shape in shaped if block.kind == BOX and not shape]
        return score(point), all(point.x[cut].all() for cut in scalars)

    for grid in _GRIDS:
        point = max((drawn(grid) for _ in range(_DRAWS)), key=merit)
        if score(point) <= 0:
            point = climb(score, point, rng, _PATIENCE, grid=grid, frozen=frozen)[0]
        if score(point) > 0:
            yield point


def _plain_draw(layout: Layout, gamma: float, rng: np.random.Generator, grid: int) -> Array:
    """The numbers of a case that is easy to read, and in no way extreme."""
    x = uniform_at(layout, rng).x
    for b, cut in enumerate(layout.slices):
        if layout.domain.blocks[b].scaled and not layout.domain.episodic:  # its range follows the horizon
            x[cut] *= (1 - x[0]) / (1 - gamma)
    x[0] = gamma
    blocks = list(zip(layout.domain.blocks, layout.slices, layout.shapes, strict=True))
    for block, cut, shape in blocks:
        if block.kind == SIMPLEX:  # under a point mass, a mean gives nothing away against a maximum
            x[cut] = (2 * x[cut] + 1 / shape[-1]) / 3
        elif block.kind == INTEGER and not shape:
            x[cut] = np.minimum(x[cut], block.lo + _MOST_COUNT)
    x = layout.confined(x, grid).x
    for block, cut, _ in blocks:
        if block.kind == BOX and grid:  # the grid divides a range, whose ends need not be round
            x[cut] = [float(f"{entry:.2g}") for entry in x[cut]]
    return x


def _floor(probe: Probe, point: Point) -> float:
    """Below what a value is shown as 0. It shrinks with the inputs, where all of those are small."""
    return probe.floor(point) * min(1.0, float(abs(point.x[1:]).max(initial=0)))


def _is_taken(path: Path, concrete: Concrete) -> bool:
    ledger = path.ledger
    is_met = all(map(concrete.meets, ledger.forks)) and all(map(concrete.is_true, ledger.assumed))
    return is_met and bool(path.relations)
