"""Time the public calls beside their peers: ``python benchmarks/speed.py [TOPIC ...]``.

Needs the ``bench`` extra. Everything runs on one core, and the output is a Markdown table.
"""

import importlib
import os
import sys
from pathlib import Path

from harness import measure


def duration(seconds: float) -> str:
    unit, size = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)] if seconds >= s)
    return f"{seconds / size:.3g} {unit}"


def main(topics: list[str]) -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Workload | theorycheck | Fastest peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|")
    for topic in topics or sorted(path.stem for path in Path(__file__).with_name("workloads").glob("*.py")):
        for workload in importlib.import_module(f"workloads.{topic}").workloads():
            times = measure(workload)
            ours, peer = times.pop("ours"), min(times, key=times.__getitem__)
            ratio, goal = times[peer] / ours, workload.target
            target = "" if goal is None else f"{goal:.2g}x" + (" (missed)" if ratio < goal else "")
            cells = [workload.name, duration(ours), peer, duration(times[peer]), f"{ratio:.1f}x", target]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
