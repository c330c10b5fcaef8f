"""Side-by-side timing: our public call against its peers, on one core, after checking that they agree."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

_LONG = 15  # seconds; a row that takes longer than this is timed once


@dataclass(frozen=True)
class Workload:
    """One row of the table. ``agree(ours, theirs)`` raises unless the two answers match."""

    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    agree: Callable[[Any, Any], object]
    target: float | None = None


def measure(workload: Workload, repeats: int = 5) -> dict[str, float]:
    """Median CPU seconds per call over interleaved repeats, for "ours" and each peer."""
    answer = workload.ours()
    for peer in workload.peers.values():
        workload.agree(answer, peer())
    calls = {"ours": workload.ours, **workload.peers}
    once = {name: _seconds(call, 1) for name, call in calls.items()}
    if sum(once.values()) > _LONG:
        return once
    loops = {name: max(1, int(0.05 / max(seconds, 1e-6))) for name, seconds in once.items()}
    rounds = [{name: _seconds(call, loops[name]) for name, call in calls.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def _seconds(call: Callable[[], Any], loops: int) -> float:
    start = time.process_time()
    for _ in range(loops):
        call()
    return (time.process_time() - start) / loops
