"""The checker on generated claims of known truth: ``python benchmarks/known_truth/run.py --count 20000``.

Prints the verdicts by family, and every miss of a target. Exits with 1 if there is one.
"""

import argparse
import functools
import importlib.util
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import domains
from generate import WEIGHTS, Sample, generate

import theorycheck as tc
from theorycheck.engine import proving

VERDICTS = ("proved", "held", "suspect", "refuted", "inconclusive", "error")
MISSES = (
    "true, but refuted",
    "false on a tenth or more, but held",
    "false, but proved",
    "false, but proved by the prover alone",
    "certificate rejected",
)
LAPSES = ("error", "true, but suspect", "true, but inconclusive", "false on less than a tenth, and held")
CERTIFICATE_DIGITS = 400  # a counterexample may hold numbers as small as the smallest float


@dataclass
class Outcome:
    """``findings`` maps entries of `MISSES` and `LAPSES` to their details. Times are CPU seconds."""

    index: int
    family: str
    slip: str
    verdict: str
    certified: bool
    proved_alone: bool
    findings: dict[str, str]
    checker_seconds: float
    total_seconds: float


def check(sample: Sample, index: int, options: argparse.Namespace) -> tuple[Any, bool]:
    """Import the claim from a file, or run one in five from a string as a console would, and check it.

    Also whether the prover alone proves it, with no search before and no concrete check after.
    """
    name = f"known_truth_{index}"
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file = Path(folder, f"{name}.py")
        if index % 5 == 0:
            namespace: dict[str, Any] = {"__name__": name}
            exec(sample.source, namespace)
        else:
            file.write_text(sample.source, encoding="utf-8")
            spec = importlib.util.spec_from_file_location(name, file)
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
            namespace = vars(sys.modules[name])
        try:
            result = tc.check(namespace["claim"], cases=options.cases, seed=options.seed + index)
            with mock.patch.object(proving, "check", return_value=True):
                return result, tc.prove(namespace["claim"], seconds=options.proof_seconds).verdict == "proved"
        except Exception as error:  # a crash is reported with the other errors, and the run goes on
            return tc.Result(id=name, verdict="error", reason=f"tc.check raised {error!r}"), False
        finally:
            sys.modules.pop(name, None)


def objection(sample: Sample, stored: dict[str, Any]) -> str:
    """Why the reference rejects a certified counterexample, or nothing if it agrees."""
    try:
        point = domains.read(sample.reference.domains, stored)
    except domains.OutsideError as error:
        return str(error)
    return "" if sample.reference.fails(point, CERTIFICATE_DIGITS) else "the claim holds at the stored case"


def judge(sample: Sample, result: Any) -> dict[str, str]:
    findings = {}
    if result.verdict == "error":
        findings["error"] = result.reason
    elif not sample.slip and result.verdict in ("refuted", "suspect", "inconclusive"):
        findings[f"true, but {result.verdict}"] = "certified" if result.certified else result.reason
    elif sample.slip and result.verdict == "proved":
        findings["false, but proved"] = result.reason
    elif sample.slip and result.verdict == "held":
        share = sample.failing_share()
        kind = "a tenth or more, but" if share >= 0.1 else "less than a tenth, and"
        findings[f"false on {kind} held"] = f"fails on {share:.0%}"
    if result.certified and sample.family != "chance" and (why := objection(sample, result.case.inputs)):
        findings["certificate rejected"] = why
    return findings


def run_one(options: argparse.Namespace, index: int) -> Outcome:
    start = time.process_time()
    sample = generate(options.seed, index)
    generated = time.process_time()
    result, proved = check(sample, index, options)
    checking = time.process_time() - generated
    findings = judge(sample, result)
    if proved and sample.slip:
        findings["false, but proved by the prover alone"] = sample.slip
    if options.show is not None:
        print(f"# {sample.family}: {f'false ({sample.slip})' if sample.slip else 'true'}")
        print(sample.source, result, f"The reference fails it on {sample.failing_share():.0%}.", sep="\n")
        print(findings or "Nothing to report.")
    total = time.process_time() - start
    return Outcome(
        index, sample.family, sample.slip, result.verdict, result.certified, proved, findings, checking, total
    )


def row(name: str, outcomes: list[Outcome]) -> str:
    counts = Counter((bool(outcome.slip), outcome.verdict) for outcome in outcomes)
    halves = [
        "".join(f"{counts[false, verdict] or '.':>6}" for verdict in VERDICTS) for false in (False, True)
    ]
    # A statistical refutation has no certificate to earn.
    certified = [outcome.certified for outcome in outcomes if outcome.slip and outcome.family != "chance"]
    share = f"{sum(certified) / len(certified):.0%}" if certified else "."
    misses = sum(any(kind in MISSES for kind in outcome.findings) for outcome in outcomes)
    milliseconds = 1000 * sum(outcome.checker_seconds for outcome in outcomes) / len(outcomes)
    return f"{name:<16}{halves[0]} |{halves[1]} |{share:>10}{misses:>7}{milliseconds:>9.0f}"


def report(outcomes: list[Outcome]) -> None:
    for kind in (*LAPSES, *MISSES):
        found = [outcome for outcome in outcomes if kind in outcome.findings]
        print(f"{'MISS: ' if kind in MISSES else ''}{kind}: {len(found)}")
        for outcome in found:
            detail = " ".join(outcome.findings[kind].split())[:140]
            print(f"  {outcome.index:>6}  {outcome.family}, {outcome.slip or 'true'}: {detail}")
    heads = "".join(f"{verdict[:5]:>6}" for verdict in VERDICTS)
    print(f"\n{'':<16}{'true claims':^36} |{'false claims':^36} |")
    print(f"{'family':<16}{heads} |{heads} | certified misses ms/check")
    for family in WEIGHTS:
        if members := [outcome for outcome in outcomes if outcome.family == family]:
            print(row(family, members))
    print(row("all", outcomes))
    true = [outcome.proved_alone for outcome in outcomes if not outcome.slip]
    print(f"\nThe prover alone proves {sum(true)} of the {len(true)} true claims.")
    checker, total = sum(o.checker_seconds for o in outcomes), sum(o.total_seconds for o in outcomes)
    print(f"{len(outcomes)} claims. CPU: {checker:.0f} s checking, {total - checker:.0f} s in the reference.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="how many claims")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--cases", type=int, default=200, help="the budget of each check")
    parser.add_argument("--proof-seconds", type=float, default=0.3, help="the budget of the prover alone")
    parser.add_argument("--show", type=int, metavar="N", help="print the source and result of claim N alone")
    options = parser.parse_args()
    if min(options.count, options.jobs, options.cases) < 1:
        parser.error("--count, --jobs and --cases must be at least 1")
    run = functools.partial(run_one, options)
    if options.show is not None:
        outcomes = [run(options.show)]
    else:
        with ProcessPoolExecutor(options.jobs) as pool:
            outcomes = list(pool.map(run, range(options.count), chunksize=10))
        report(outcomes)
    return int(any(kind in MISSES for outcome in outcomes for kind in outcome.findings))


if __name__ == "__main__":
    sys.exit(main())
