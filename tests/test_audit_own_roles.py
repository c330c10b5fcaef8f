"""A role of the user's own: declared by spaces and a reference, with nothing added to the package."""

import functools
import subprocess
import sys
import time
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
import typer
from scipy.signal import lfilter
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import audit, spaces
from theorycheck.cli.audit import audit as command
from theorycheck.errors import InputError


def advantages(rewards, values, next_values, done, gamma, lam):
    """The definition: a weighted sum of the later errors, up to the end of the episode."""
    errors = rewards + gamma * (1 - done) * next_values - values
    result = []
    for t in range(len(rewards)):
        total = 0
        for k in range(t, len(rewards)):
            total += (gamma * lam) ** (k - t) * errors[k]
            if done[k]:
                break
        result.append(total)
    return np.array(result)


def recursion(rewards, values, next_values, done, gamma, lam, cut=True, dtype=float):
    rewards, values, next_values, done = (x.astype(dtype) for x in (rewards, values, next_values, done))
    result, ahead = np.zeros(len(rewards), dtype), dtype(0)
    for t in reversed(range(len(rewards))):
        error = rewards[t] + gamma * (1 - done[t]) * next_values[t] - values[t]
        result[t] = ahead = error + gamma * lam * (1 - done[t] if cut else 1) * ahead
    return result


def leaks(*case):
    return recursion(*case, cut=False)


def gae_role(size=1, reference=advantages, **options):
    steps = spaces.arrays("T", values=(-size, size), T=(1, 8))
    return audit.Role(
        "gae",
        reference,
        gamma=spaces.discounts(),
        lam=spaces.reals(0, 1),
        rewards=steps,
        values=steps,
        next_values=steps,
        done=spaces.arrays("T", whole=True),
        **options,
    )


gae = gae_role()


def scalar(reference, lo=0, hi=1, **options):
    return audit.Role("scalar", reference, x=spaces.reals(lo, hi), isolate=False, **options)


def test_an_honest_subject_holds_on_a_stated_domain():
    result = gae(recursion)
    assert (result.verdict, result.informative, result.id) == ("held", 400, "audit.gae")
    assert "rewards: reals [T] from -1 to 1" in result.domain
    assert result.domain.endswith("T 1 to 8; γ 0 to 0.9999")


def test_a_fault_is_shrunk_certified_and_stored_whole(tmp_path):
    result = gae(leaks)
    assert (result.verdict, result.certified) == ("refuted", True)
    case = result.counterexample
    assert len(case["done"]) == 2 and case["done"][0] == 1
    last = (
        case["rewards"][1]
        + case["gamma"] * (1 - case["done"][1]) * case["next_values"][1]
        - case["values"][1]
    )
    leak = Fraction(result.case.exact_lhs) - Fraction(result.case.exact_rhs)
    assert float(leak) == pytest.approx(case["gamma"] * case["lam"] * last)
    result.save(tmp_path / "case.json")
    stored = tc.load_results(tmp_path / "case.json")[0].counterexample
    assert gae(leaks, only=[stored]).verdict == "refuted"
    assert gae(recursion, only=[stored]).domain.startswith("only the given cases")


@pytest.mark.parametrize(
    ("subject", "failure"),
    [
        (lambda *case: recursion(*case)[:, None], "malformed"),
        (lambda *case: recursion(*case) + 1 / (len(case[0]) - 8) * 0, "crashed"),
        (lambda rewards, *rest: [recursion(rewards, *rest), rewards.fill(0)][0], "changed"),
        (lambda *case: [time.sleep(0.01) for _ in iter(int, 1)], "hung"),
    ],
)
def test_misconduct_is_refuted(subject, failure):
    result = gae(subject, isolate=False, timeout=0.5)
    assert (result.verdict, result.notes["failure"]) == ("refuted", failure)


def test_arguments_go_by_name_where_the_names_are_the_same():
    def reordered(lam, gamma, *, done, rewards, values, next_values):
        return recursion(rewards, values, next_values, done, gamma, lam)

    assert gae(reordered, cases=40).verdict == "held"


def test_no_name_has_a_meaning_of_its_own():
    names = ("mdp", "policy", "epsilon", "seed", "P", "name", "reference")
    role = audit.Role("planner", lambda **x: sum(x.values()), **dict.fromkeys(names, spaces.reals(1, 2)))
    assert role(lambda *x: sum(x), isolate=False, cases=20).verdict == "held"
    assert role(lambda *x: sum(x[1:]), isolate=False).counterexample == dict.fromkeys(names, 1)


def test_several_outputs_are_judged_by_name():
    role = gae_role(reference=lambda **x: (advantages(**x), x["values"].sum()), returns=("A", "total"))

    def both(rewards, values, next_values, done, gamma, lam, total=np.sum):
        return recursion(rewards, values, next_values, done, gamma, lam), total(values)

    assert role(both, cases=40, isolate=False).verdict == "held"
    result = role(functools.partial(both, total=np.mean), isolate=False)
    assert result.certified and result.reason.startswith("total: got")
    assert "not a tuple of 2" in role(recursion, isolate=False).reason


@pytest.mark.parametrize("size", [1, 1e6])
def test_single_precision_is_declared_and_hides_no_fault(size):
    role, single = gae_role(size, isolate=False), functools.partial(recursion, dtype=np.float32)
    assert "float32" in role(single).notes["likely cause"]
    assert role(single, precision="float32").verdict == "held"
    assert role(lambda *case: 1.001 * single(*case), precision="float32").verdict == "refuted"


def test_single_precision_may_lose_what_the_reference_would_lose_in_it():
    def standardised(r, ddof=0):
        return (r - r.mean()) / (r.std(ddof=ddof) + 1e-8)

    role = audit.Role("z", standardised, r=spaces.arrays("n", n=(2, 8)), precision="float32", isolate=False)
    assert role(lambda r: standardised(r.astype(np.float32))).verdict == "held"
    assert role(lambda r: standardised(r.astype(np.float32), ddof=1)).certified


def test_cancellation_among_huge_inputs_accuses_nobody():
    assert gae_role(1e12)(recursion, isolate=False).verdict == "held"


def test_a_reference_that_loses_digits_accuses_nobody():
    assert scalar(lambda x: (np.exp(x) - 1) / x, 1e-20)(lambda x: np.expm1(x) / x).verdict == "held"
    variance = audit.Role(
        "variance", lambda x: (x**2).mean() - x.mean() ** 2, x=spaces.arrays("n", values=(1e8, 1e8 + 1))
    )
    assert variance(np.var, isolate=False).verdict == "held"


def test_an_ill_conditioned_problem_accuses_nobody():
    def hilbert(shift):
        return 1 / (shift + np.add.outer(np.arange(7), np.arange(7)))

    role = scalar(lambda x: np.linalg.solve(hilbert(x), np.ones(7)), 1, 2, cases=40)
    assert role(lambda x: np.linalg.inv(hilbert(x)).sum(axis=1)).verdict == "held"
    assert role(lambda x: 1.01 * np.linalg.inv(hilbert(x)).sum(axis=1)).verdict == "refuted"


def test_without_exact_replay_only_a_plain_miss_is_a_refutation():
    def opaque(x):
        return lfilter([1], [1], [x])[0]

    plain = scalar(opaque)(lambda x: x / 2)
    assert (plain.verdict, plain.certified) == ("refuted", False)
    doubtful = scalar(lambda x: (np.exp(opaque(x)) - 1) / x, 1e-20)(lambda x: np.expm1(x) / x)
    assert doubtful.verdict == "suspect" and "lfilter" in doubtful.reason


@pytest.mark.parametrize(
    ("reference", "words"),
    [(lambda x: 1 / x, "ZeroDivisionError"), (lambda x: np.log(x), "-inf"), (lambda x: None, "None")],
)
def test_a_fault_of_the_reference_is_an_error(reference, words):
    result = scalar(reference)(lambda x: reference(x))
    assert (result.verdict, result.tightest) == ("error", {"x": 0})
    assert words in result.reason


def test_a_reference_may_assume_and_may_overwrite():
    def inverse(x):
        tc.assume(x > 0.5)
        return 1 / x

    assert scalar(inverse)(lambda x: 1 / x).verdict == "held"
    assert scalar(inverse, 0, 0.5)(lambda x: 0).verdict == "inconclusive"
    doubling = audit.Role("doubling", lambda x: np.multiply(x, 2, out=x), x=spaces.arrays("n"))
    assert doubling(lambda x: x + x, isolate=False, cases=20).verdict == "held"


def test_a_tolerance_that_anything_meets_is_no_pass():
    assert scalar(lambda x: x, 0, 1e-12)(lambda x: 0).verdict == "inconclusive"
    assert scalar(lambda x: x, 0, 1e-12)(lambda x: 0, epsilon=0).verdict == "refuted"


def test_hard_cases_come_first_and_mistakes_are_named():
    def trapped(x):
        return 0 if x == 0.123456 else x

    assert scalar(lambda x: x)(trapped).verdict == "held"
    assert scalar(lambda x: x, hard_cases=[{"x": 0.123456}])(trapped).counterexample == {"x": 0.123456}
    assert scalar(lambda x: x, hard_cases=[{"x": 2}])(trapped).verdict == "error"
    role = gae_role(mistakes=lambda x: [("λ is ignored", {**x, "lam": 1.0})], isolate=False)
    assert role(lambda *case: recursion(*case[:5], 1)).notes["likely cause"] == "λ is ignored"


def test_a_call_narrows_ranges():
    for narrow in ({"T": 1}, {"gamma": 0}, {"lam": 0}, {"done": 0}):
        assert gae(leaks, **narrow, cases=60, isolate=False).verdict == "held"
    assert len(gae(leaks, T=(4, 6), isolate=False).counterexample["done"]) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gae(leaks, T=(1, 9)), "T must lie in"),
        (lambda: gae(leaks, layout="ASS"), "no option 'layout'"),
        (lambda: gae(leaks, precision="half"), "precision must be one of"),
        (lambda: gae(lambda rewards: 0), r"calls fn\(rewards, values"),
        (lambda: scalar(abs)(abs), "one argument for each space"),
        (lambda: scalar(lambda x: x)(abs, only=[{"x": 2}]), "not in the spaces"),
        (lambda: audit.Role("f", lambda x, y: x, x=spaces.reals(0, 1), y=(0, 1)), "'y'"),
        (lambda: audit.Role(advantages, advantages), "its name"),
    ],
)
def test_a_wrong_call_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@audit.as_test(gae, cases=20)
def test_the_decorator_takes_a_role(*case):
    return recursion(*case)


ROLE = """
from theorycheck import audit, spaces
mean = audit.Role("mean", lambda x: x.sum() / len(x), x=spaces.arrays("n", n=(1, 5)))
"""


def from_the_command_line(folder, monkeypatch, line):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def run_elsewhere(test):
    source = f"{test}\n{test.split()[1].removesuffix(':')}"
    return subprocess.run([sys.executable, "-B", "-c", source], cwd="/", capture_output=True, text=True)


def test_the_command_writes_a_test_that_stands_alone(tmp_path, monkeypatch):
    (tmp_path / "mean_role.py").write_text(ROLE)
    (tmp_path / "averages.py").write_text("def middle(x): return (x.min() + x.max()) / 2\n")
    line = "mean_role.py:mean averages.py:middle"
    assert from_the_command_line(tmp_path, monkeypatch, f"{line} --option n=1,2 --cases 20").exit_code == 0
    assert from_the_command_line(tmp_path, monkeypatch, f"{line} --out run").exit_code == 1
    with pytest.raises(InputError, match=r"not an audit\.Role"):
        from_the_command_line(tmp_path, monkeypatch, "mean_role.py:spaces averages.py:middle")
    test = tc.load_results(tmp_path / "run")[0].to_pytest()
    assert "refuted" in run_elsewhere(test).stderr
    (tmp_path / "averages.py").write_text("def middle(x): return x.mean()\n")
    assert run_elsewhere(test).returncode == 0


GAME = """
from dataclasses import dataclass
import numpy as np
from theorycheck import audit, spaces

@dataclass
class Game:
    payoff: np.ndarray
    gamma: float

def secure(game):
    return game.payoff.min(axis=1).max() / (1 - game.gamma)

games = spaces.records(Game, payoff=spaces.arrays("A", "B"), gamma=spaces.discounts(0, 0.9))
maximin = audit.Role("maximin", secure, game=games)

def moves_second(game):
    assert isinstance(game, Game)
    return game.payoff.max(axis=0).min() / (1 - game.gamma)
"""
PLAYER = """
from game_role import Game

def value(game):
    assert isinstance(game, Game)
    return max(min(row) for row in game.payoff) / (1 - game.gamma)
"""


def test_a_role_over_records_from_the_command_line(tmp_path, monkeypatch):
    (tmp_path / "game_role.py").write_text(GAME)
    (tmp_path / "player.py").write_text(PLAYER)
    run = functools.partial(from_the_command_line, tmp_path, monkeypatch)
    assert run("game_role.py:maximin player.py:value --cases 40").exit_code == 0
    assert run("game_role.py:maximin game_role.py:moves_second --out run").exit_code == 1
    result = tc.load_results(tmp_path / "run")[0]
    assert (result.notes["failure"], result.certified) == ("wrong", True)
    assert result.counterexample["game"].payoff.shape == (2, 2)  # any smaller game has a saddle point
    assert "certified" in run_elsewhere(result.to_pytest()).stderr


@pytest.mark.parametrize("isolate", [True, False])
def test_a_record_reaches_the_subject_and_comes_back_as_its_class(isolate):
    @dataclass
    class Bandit:
        means: np.ndarray

    def sorts(bandit):
        bandit.means.sort()
        return bandit.means[-1]

    bandits = spaces.records(Bandit, means=spaces.arrays("A"))
    best = audit.Role("best", lambda bandit: bandit.means.max(), bandit=bandits, isolate=isolate, cases=60)
    assert best(lambda bandit: isinstance(bandit, Bandit) and max(bandit.means)).verdict == "held"
    result = best(sorts)
    assert result.notes["failure"] == "changed" and type(result.counterexample["bandit"]) is Bandit
    assert best(sorts, only=[result.counterexample]).verdict == "refuted"


def test_a_mapped_input_is_shrunk_and_replayed_by_its_source():
    def corner(M):
        return M[0, 0]

    role = audit.Role("trace", lambda M: np.trace(M), M=spaces.arrays("d", "d").map(lambda M: M + M.T))
    result = role(corner, isolate=False)
    assert result.certified and result.counterexample["M"].tolist() == [[0, 0], [0, 2]]
    assert role(corner, only=[result.counterexample], isolate=False).case.lhs == result.case.lhs
    names = {"trace": role, "corner": corner}
    exec(result.to_pytest(), names)
    with pytest.raises(AssertionError, match="got 0, expected 2"):
        names["test_corner_as_trace"]()


def test_a_constructor_may_assume_and_its_fault_is_an_error():
    def positive(x):
        tc.assume(x > 0)
        return x

    def audited(function):
        return audit.Role("same", lambda x: x, x=spaces.reals(0, 1).map(function))(abs, isolate=False)

    assert audited(positive).verdict == "held"
    result = audited(lambda x: 1 / x)
    assert result.verdict == "error" and "ZeroDivisionError" in result.reason
