"""Proofs, `sharpen` and audits through Python, the command line and pytest, at a usual size and ten times it.

``python benchmarks/interfaces.py [--cpu] [WORD ...]`` runs the rows that contain a word. Each cell is one
fresh process, start-up included, with the kernels compiled. A wrong verdict ends the benchmark.
"""

import argparse
import shutil
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from waits import measure

USER_FILES = Path(__file__).with_name("user_files")


class Job(NamedTuple):
    """One piece of work, three ways.

    ``script`` asserts the right result. ``command`` must succeed and print ``shows``. ``collected`` is what
    pytest is given, if the plugin collects the work by itself; otherwise the script becomes a test.
    """

    script: str
    command: str
    shows: str
    collected: str = ""


def proof(file, name=""):
    """One claim of a file, or all of them. Each is ``provable``, so only a proof passes."""
    every = f"[x for x in vars({file}).values() if isinstance(x, tc.Claim)]"
    claims = f"[{file}.{name}]" if name else every
    script = f"import {file}\nassert {{tc.check(claim).verdict for claim in {claims}}} == {{'proved'}}"
    return Job(script, f"check {file}.py {name}", "proved", f"{file}.py::{name}" if name else f"{file}.py")


def formula(settings):
    at = [round(0.3 + 0.6 * i / settings, 2) for i in range(settings)]
    script = f"import bounds\nfound = tc.sharpen(bounds.half_step, over='gamma', at={at})\n"
    script += "assert found.formula == '(1 + gamma)/2', found"
    return Job(script, f"sharpen bounds.py half_step --at {','.join(map(str, at))}", "is (1 + gamma)/2")


def no_formula(cases):
    script = f"import bounds\nfound = tc.sharpen(bounds.root_of_a_backup, over='gamma', cases={cases})\n"
    script += "assert all(abs(at.ratio - at.value**0.5) < 1e-3 for at in found.settings), found"
    return Job(script, f"sharpen bounds.py root_of_a_backup --cases {cases}", "0.7071")  # at γ = ½


def estimator(name, cases):
    script = f"import estimators\nresult = tc.audit.{name}(estimators.{name}, cases={cases})\n"
    script += "assert result.verdict == 'held', result"
    return Job(script, f"audit {name} estimators.py:{name} --cases {cases}", f"all {cases} cases")


def own_role(name, cases):
    script = f"import estimators\nresult = estimators.{name}(estimators.traces, cases={cases})\n"
    script += "assert result.verdict == 'held', result"
    command = f"audit estimators.py:{name} estimators.py:traces --cases {cases}"
    return Job(script, command, f"all {cases} cases")


ROWS = {
    "Proof, 1 lemma": proof("ten_lemmas", "residual_bounds_overshoot"),
    "Proof, 10 lemmas": proof("ten_lemmas"),
    "Proof, a chain of 3 steps": proof("chains", "short"),
    "Proof, a chain of 30 steps": proof("chains", "long"),
    "`sharpen` to a formula, 6 settings": formula(6),
    "`sharpen` to a formula, 60 settings": formula(60),
    "`sharpen` with no formula, 20,000 cases": no_formula(20_000),
    "`sharpen` with no formula, 200,000 cases": no_formula(200_000),
    "`audit.gae`, 400 cases": estimator("gae", 400),
    "`audit.gae`, 4,000 cases": estimator("gae", 4000),
    "`audit.lambda_returns`, 400 cases": estimator("lambda_returns", 400),
    "`audit.lambda_returns`, 4,000 cases": estimator("lambda_returns", 4000),
    "`audit.Role`, up to 16 steps": own_role("short", 400),
    "`audit.Role`, up to 160 steps": own_role("long", 400),
}


def runs(job, folder):
    """The job through Python, the command line and pytest."""
    header = "import theorycheck as tc\n"
    (folder / "script.py").write_text(f"{header}{job.script}\n")
    (folder / "test_job.py").write_text(f"{header}def test_job():\n{textwrap.indent(job.script, '    ')}\n")
    ways = {"python script.py": "", f"theorycheck {job.command}": job.shows}
    ways[f"pytest -q {job.collected or 'test_job.py'}"] = " passed"
    return [checked(command, shows, folder) for command, shows in ways.items()]


def checked(command, shows, folder):
    run = measure(command, folder)
    if "compiling kernels" in run.output:
        run = measure(command, folder)
    if run.status or shows not in run.output:
        raise SystemExit(f"{command} did not give the expected result:\n{run.output}")
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--cpu", action="store_true", help="processor time, in place of the wall clock")
    options = parser.parse_args()
    rows = [row for row in ROWS if not options.words or any(word in row for word in options.words)]
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(USER_FILES, Path(name, "work"))
        runs(ROWS[rows[0]], folder)  # stores the bytecode of each interface
        print("| Job | Python | Command line | pytest |\n|---|---|---|---|")
        for row in rows:
            times = [run.cpu if options.cpu else run.wall for run in runs(ROWS[row], folder)]
            print(f"| {row} | {' | '.join(f'{seconds:.1f} s' for seconds in times)} |", flush=True)


if __name__ == "__main__":
    main()
