"""The checker gives no wrong verdict on generated claims whose truth is known."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import theorycheck as tc

FOLDER = Path(__file__).parent.parent / "benchmarks" / "known_truth"
TARGETS = (
    "true, but refuted",
    "false on a tenth or more, but held",
    "false, but proved",
    "false, but proved by the prover alone",
    "certificate rejected",
)


def python(*arguments):
    return subprocess.run(
        [sys.executable, "-X", "utf8", *arguments], capture_output=True, encoding="utf-8", check=False
    )


def test_no_target_is_missed_on_300_claims():
    run = python(FOLDER / "run.py", "--count", "300", "--seed", "0")
    print(run.stdout, run.stderr)  # `run.py --show N` prints the claim behind a miss
    lines = run.stdout.splitlines()
    assert [line for line in lines if line.startswith("MISS")] == [f"MISS: {kind}: 0" for kind in TARGETS]
    assert lines[-1].startswith("300 claims.")
    assert int(lines[-2].split()[4]) >= 10, "too few true claims are proved for the false ones to be a test"
    assert run.returncode == 0


def test_the_labels_owe_nothing_to_the_checker():
    program = (
        "import sys; sys.path.insert(0, sys.argv[1]); sys.modules['theorycheck'] = None\n"
        "from generate import generate\n"
        "print(sorted({bool(generate(0, index).slip) for index in range(100)}))"
    )
    run = python("-c", program, FOLDER)
    assert run.stdout.strip() == "[False, True]", run.stderr


def test_a_table_of_huge_integers_from_outside_is_not_judged_in_floats():
    powers = 7 ** np.arange(20)

    @tc.claim(m=tc.spaces.integers(2, 4))
    def below(m):
        return tc.le(powers[-1] * powers[m], 10**19)  # 7²³ is 2.7·10¹⁹, and wraps to 8.9·10¹⁸

    assert tc.check(below).verdict in ("refuted", "inconclusive")
