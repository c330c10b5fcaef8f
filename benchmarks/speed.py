"""Time the public calls beside their peers: ``python benchmarks/speed.py [--avx2] [TOPIC ...]``.

Needs the ``bench`` extra. Everything runs on one core, and the output is a Markdown table.
"""

import argparse
import importlib
import os
from pathlib import Path

from harness import measure

ONE_CORE = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "JAX_ENABLE_X64": "1",
    "JAX_PLATFORMS": "cpu",
}

# On a processor without AVX-512 no side has it, so each library is held to AVX2.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def duration(seconds: float) -> str:
    unit, size = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)] if seconds >= s)
    return f"{seconds / size:.3g} {unit}"


def options() -> argparse.Namespace:
    topics = sorted(path.stem for path in Path(__file__).with_name("workloads").glob("*.py"))
    parser = argparse.ArgumentParser(description="Time the public calls beside their peers.")
    parser.add_argument("topics", nargs="*", default=topics, metavar="TOPIC", help=", ".join(topics))
    parser.add_argument("--avx2", action="store_true", help="run as on a processor with AVX2 only")
    parser.add_argument("--rows", default="", metavar="TEXT", help="only the rows whose name has this text")
    return parser.parse_args()


def main() -> None:
    chosen = options()
    os.environ.pop("OPENBLAS_CORETYPE", None)  # it would keep the peers from their fastest routines
    os.environ.update(ONE_CORE | AVX2 if chosen.avx2 else ONE_CORE)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Workload | theorycheck | Fastest peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|")
    for topic in chosen.topics:
        for workload in importlib.import_module(f"workloads.{topic}").workloads():
            if chosen.rows not in workload.name:
                continue
            times = measure(workload)
            ours, peer = times.pop("ours"), min(times, key=times.__getitem__)
            ratio, goal = times[peer] / ours, workload.target
            target = "" if goal is None else f"{goal:.2g}x" + (" (missed)" if ratio < goal else "")
            cells = [workload.name, duration(ours), peer, duration(times[peer]), f"{ratio:.1f}x", target]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
