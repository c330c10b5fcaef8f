"""Test the suite itself: ``python benchmarks/faults.py [PATTERN ...]``.

Each fault of ``faults.toml`` is planted alone in a temporary copy of the checkout, and ``pytest -m theory``
runs there until a test fails. Patterns are globs on names such as ``linear.2``. The output is a Markdown
table, and the exit status is 1 if a fault that changes behaviour survives.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUITES = ["properties", "lower_bounds"]
TOPIC_SECONDS, ALL_SECONDS = 120, 900


@dataclass(frozen=True)
class Fault:
    """``old`` becomes ``new`` in one line of a kernel. ``harmless`` says why, if no result changes."""

    name: str
    file: str
    suites: list[str]
    kind: str
    old: str
    new: str
    harmless: str = ""


def faults() -> list[Fault]:
    kernels = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        Fault(f"{kernel}.{number}", f"theorycheck/kernels/{kernel}.py", entry["suites"], **fault)
        for kernel, entry in kernels.items()
        for number, fault in enumerate(entry["faults"], 1)
    ]


def python(copy: Path, seconds: float, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run in the copy. Kernels are cached by their source, so only those that a fault reaches recompile."""
    settings = {"PYTHONPATH": str(copy), "NUMBA_CACHE_DIR": str(copy / "cache"), "OPENBLAS_NUM_THREADS": "1"}
    settings |= {"PYTHONPYCACHEPREFIX": str(copy / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=copy,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=seconds,
    )


def theory(copy: Path, seconds: float, *arguments: str) -> tuple[str, str]:
    """The outcome of ``pytest -m theory``, and the test that failed."""
    try:
        run = python(copy, seconds, "-m", "pytest", "-m", "theory", "-x", "-q", *arguments)
    except subprocess.TimeoutExpired:
        return "timeout", ""
    if run.returncode == 0:
        return "survived", ""
    if run.returncode < 0:
        return "crash", ""
    failed = re.search(r"^FAILED \S+?::(.+?)(?: - .*)?$", run.stdout, re.MULTILINE)
    if failed is None or "TypingError" in run.stdout:
        sys.exit(f"The tests did not run:\n{run.stdout}{run.stderr}")
    return "caught", failed[1]


def plant(copy: Path, fault: Fault) -> tuple[str, str]:
    file, original = copy / fault.file, copy / "original"
    source = file.read_text(encoding="utf-8")
    if source.count(fault.old) != 1:
        sys.exit(f"{fault.name}: {fault.old!r} must occur exactly once in {fault.file}")
    file.rename(original)  # which keeps its time stamp, and so its compiled code
    file.write_text(source.replace(fault.old, fault.new), encoding="utf-8")
    outcome, test = theory(copy, TOPIC_SECONDS, *fault.suites)
    if outcome == "survived":
        outcome, test = theory(copy, ALL_SECONDS, *SUITES, *(f"--ignore={suite}" for suite in fault.suites))
    original.replace(file)
    return ("harmless", fault.harmless) if outcome == "survived" and fault.harmless else (outcome, test)


def main(patterns: list[str]) -> int:
    chosen = [fault for fault in faults() if any(fnmatchcase(fault.name, p) for p in patterns or ["*"])]
    if not chosen:
        sys.exit("No fault matches.")
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder).resolve()
        for part in ["theorycheck", *SUITES]:
            shutil.copytree(ROOT / part, copy / part)
        shutil.copy(ROOT / "pyproject.toml", copy)
        imported = python(copy, 60, "-c", "import theorycheck; print(theorycheck.__file__)").stdout.strip()
        if not Path(imported).is_relative_to(copy):
            sys.exit(f"The tests would import {imported}, not the copy.")
        if (baseline := theory(copy, ALL_SECONDS, *SUITES))[0] != "survived":
            sys.exit(f"The tests fail with no fault planted: {' '.join(baseline)}")
        print("| Fault | Kind | Change | Outcome | By |\n|---|---|---|---|---|", flush=True)
        for fault in chosen:
            outcome, test = plant(copy, fault)
            tally[outcome] += 1
            cells = [fault.name, fault.kind, f"`{fault.old}` → `{fault.new}`", outcome, test]
            print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)
    caught = tally["caught"] + tally["timeout"] + tally["crash"]
    print(
        f"\nCaught {caught} of {len(chosen)} ({tally['timeout']} by a timeout, {tally['crash']} by a crash); "
        f"{tally['harmless']} harmless, {tally['survived']} survived."
    )
    return 1 if tally["survived"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
