"""The audits of returns, advantages and estimates: their references, conventions and faults."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from theorycheck import audit
from theorycheck.errors import InputError
from theorycheck.oracles import estimators

_BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "estimator_faults.py"))
SOUND, faulty, run, gae_loop = (_BENCHMARK[name] for name in ("SOUND", "faulty", "run", "gae_loop"))
FAULTS = _BENCHMARK["REPORTED"] + _BENCHMARK["PLANTED"]


def arrays(*rows):
    return [np.atleast_1d(row) for row in rows]


def test_the_definitions_give_answers_worked_by_hand():
    assert estimators.gae(*arrays(1, 0, 2, 0, 1), 0.5, 1).tolist() == [2]
    assert estimators.gae(*arrays([0, 1], [0, 0], [0, 0], [0, 1], [0, 0]), 1, 1).tolist() == [1, 1]
    assert estimators.n_step_returns(*arrays([1, 1], [2, 2], [0, 0], [0, 0]), 0.5, 2).tolist() == [2, 2]
    assert estimators.lambda_returns(*arrays([1, 2], [4, 8], [0, 0], [0, 0]), 0.5, 0.25).tolist() == [3.25, 6]
    assert estimators.retrace(*arrays(0, 0, 2, 0, 0, 0, 0), 0.5, 1).tolist() == [1]
    assert estimators.categorical_projection(np.full(3, 1 / 3), 1, 1, 0.5, 0, 2) == pytest.approx([0, 1, 0])
    assert estimators.kl_gradient(np.zeros(2), np.log([0.9, 0.1]))[0] == pytest.approx(-np.log(3) / 2)
    assert estimators.group_advantages(np.array([1, 0]), False, None, 0).tolist() == [0.5, -0.5]
    zeros = np.zeros((1, 2))
    assert estimators.doubly_robust(np.array([[0, 1]]), zeros, zeros, zeros + 1, 0.5).tolist() == [0.5]


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("style", range(3))
@pytest.mark.parametrize("role", SOUND)
def test_a_sound_estimator_holds(role, style, precision):
    result = run(role, SOUND[role][style], precision=precision, cases=100, isolate=False)
    assert result.verdict == "held", result


@pytest.mark.parametrize(("role", "name", "old", "new"), FAULTS, ids=[f"{f[0]}: {f[1]}" for f in FAULTS])
def test_a_fault_is_refuted_on_a_few_steps(role, name, old, new):
    result = run(role, faulty(role, old, new), isolate=False)
    assert result.verdict == "refuted"
    assert result.certified or result.notes["failure"] != "wrong"
    if not any(word in name for word in ("512", "256", "100", "underflow")):
        assert max(next(iter(result.counterexample.values())).shape) <= 3


def test_the_edges_are_reached():
    seen = []
    result = audit.gae(lambda *x: (seen.append(x), gae_loop(*x))[1])
    assert {1, 1000} <= {len(x[0]) for x in seen}
    assert {(0, 0), (0, 1), (1, 0), (1, 1)} <= {x[5:] for x in seen}
    assert any((x[3] & x[4]).any() for x in seen) and any((x[3][1:] & x[4][:-1]).any() for x in seen)
    sizes = [np.abs(x[0]).max() for x in seen if x[0].any()]
    assert min(sizes) < 1e-11 and max(sizes) > 1e11
    assert "T 1 to 1000" in result.domain


def time_first(rewards, values, last_value, done, gamma, lam):
    out, ahead, following = np.zeros_like(rewards), 0, last_value
    for t in reversed(range(len(rewards))):
        error = rewards[t] + gamma * (1 - done[t]) * following - values[t]
        ahead, following = error + gamma * lam * (1 - done[t]) * ahead, values[t]
        out[t] = ahead
    return out


def tokens(rewards, values, mask, gamma, lam, cuts=False):
    out, ahead, following = np.zeros_like(rewards), 0, 0
    for t in reversed(range(rewards.shape[1])):
        new = rewards[:, t] + gamma * following - values[:, t] + gamma * lam * ahead
        out[:, t] = ahead = np.where(mask[:, t], new, 0 if cuts else ahead)
        following = np.where(mask[:, t], values[:, t], following)
    return out


def reordered(lam, gamma, truncated, terminated, next_values, values, rewards):
    return gae_loop(rewards, values, next_values, terminated, truncated, gamma, lam)


TOKENS = {"axes": "BT", "ends": "none", "bootstrap": "zero"}


@pytest.mark.parametrize(
    ("subject", "options"),
    [
        (time_first, {"axes": "TB", "ends": "done", "bootstrap": "last", "flags": "float"}),
        (time_first, {"ends": "done", "bootstrap": "last", "flags": "int", "precision": "float32"}),
        (
            lambda r, v, *rest: time_first(r.T, v.T[:-1], v.T[-1], rest[0].T, *rest[1:]).T,
            {"axes": "BT", "ends": "done", "bootstrap": "appended"},
        ),
        (tokens, {**TOKENS, "mask": "gaps"}),
        (lambda *x: tokens(*x, cuts=True), {**TOKENS, "mask": "padding"}),
        (lambda *x: gae_loop(*x[:5], *x[6:]), {"mask": "padding"}),
        (reordered, {}),
    ],
)
def test_conventions(subject, options):
    result = audit.gae(subject, **options, cases=100, isolate=False)
    assert result.verdict == "held", result
    assert audit.gae(lambda *x: 0 * x[0], **options, isolate=False).certified


def test_a_mask_that_cuts_the_return_is_refuted():
    case = {"rewards": [[0, 0, 0, 2]], "values": [[0] * 4], "mask": [[1, 0, 0, 1]], "gamma": 1, "lam": 1}
    result = audit.gae(lambda *x: tokens(*x, cuts=True), **TOKENS, mask="gaps", only=[case])
    assert (result.case.lhs, result.case.rhs) == (0, 2)
    found = audit.gae(lambda *x: tokens(*x, cuts=True), **TOKENS, mask="gaps")
    assert found.counterexample["mask"].tolist() == [[1, 0, 1]]


@pytest.mark.parametrize("role", ["importance_sampling", "per_decision"])
def test_weighted_estimates_of_a_padded_batch(role):
    def subject(rewards, log_pi, log_mu, mask, gamma):
        weights = np.exp(np.cumsum(mask * (log_pi - log_mu), axis=0))
        weights = weights[-1:] if role == "importance_sampling" else weights
        return gamma ** np.arange(len(mask)) @ ((weights * mask * rewards).sum(axis=1) / weights.sum(axis=1))

    options = {"axes": "TB", "mask": "padding", "isolate": False}
    assert getattr(audit, role)(subject, weighted=True, **options).verdict == "held"
    assert getattr(audit, role)(subject, **options).certified


def test_the_test_to_keep_fails_until_the_repair():
    broken = faulty("gae", "~done[t]", "~terminated[t]")
    result = audit.gae(broken, isolate=False)
    assert result.notes["likely cause"] == "it runs on into the next episode after a truncation"
    names = {"gae_loop": broken}
    exec(result.to_pytest(), names)
    with pytest.raises(AssertionError):
        names["test_gae_loop_as_gae"]()
    names["gae_loop"] = gae_loop
    names["test_gae_loop_as_gae"]()


def test_another_convention_is_named():
    result = audit.group_advantages(lambda r: (r - r.mean(1)[:, None]) / (r.std(1, ddof=1)[:, None] + 1e-8))
    assert "scale='sample-std'" in result.notes["likely cause"]


STAND_INS = {
    "torch": """
class Tensor:
    def __init__(self, data): self.data = data
    def detach(self): return self.data
from_numpy = Tensor
""",
    "jax": """
import contextlib, types
x64 = []
@contextlib.contextmanager
def enable_x64(on):
    x64.append(on)
    yield
    x64.pop()
class Array:
    def __init__(self, x): self.data = x.astype("f4") if x.dtype == "f8" and not x64 else x
    def __array__(self, dtype=None, copy=None): return self.data
numpy = types.SimpleNamespace(asarray=Array)
""",
}


@pytest.mark.parametrize("precision", [None, "float64"])
@pytest.mark.parametrize("package", STAND_INS)
def test_arrays_arrive_as_the_framework_has_them(package, precision, tmp_path, monkeypatch):
    (tmp_path / f"{package}.py").write_text(STAND_INS[package])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, package, raising=False)

    def subject(*x):
        assert {type(array).__module__ for array in x[:5]} == {package}
        assert (x[0].data.dtype, x[3].data.dtype) == (precision or "float32", bool)
        return type(x[0])(gae_loop(*(array.data for array in x[:5]), *x[5:]))

    result = audit.gae(subject, arrays=package, precision=precision, cases=30, isolate=True)
    assert result.verdict == "held", result


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"T": (1, 5000)}, "T must"),
        ({"gamma": (0, 2)}, "gamma must"),
        ({"B": 2}, "needs axes"),
        ({"ends": "one"}, "ends must be one of"),
        ({"layout": "SAS"}, "no option 'layout'"),
        ({"ends": "done"}, "calls fn.rewards, values, next_values, done, gamma, lam"),
    ],
)
def test_a_wrong_call_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        audit.gae(gae_loop, **options)


def test_a_case_that_no_rollout_gives_is_refused():
    case = dict.fromkeys(("rewards", "values", "terminated", "truncated"), (0, 0))
    with pytest.raises(InputError, match="next_values disagrees"):
        audit.gae(gae_loop, only=[case | {"next_values": (1, 1), "gamma": 1, "lam": 1}])


def test_an_argument_in_the_place_of_another_is_refused():
    def subject(rewards, values, dones, last_value, gamma, gae_lambda):
        return time_first(rewards, values, last_value, dones, gamma, gae_lambda)

    with pytest.raises(InputError, match="last_value would get done"):
        audit.gae(subject, ends="done", bootstrap="last")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limits", [(None, 20), (-20, None)])
def test_a_clamped_weight_is_refuted(limits, seed):
    def subject(rewards, log_pi, log_mu, gamma):
        return np.exp(np.clip((log_pi - log_mu).sum(), *limits)) * np.polyval(rewards[::-1], gamma)

    assert audit.importance_sampling(subject, seed=seed, isolate=False).certified


@pytest.mark.parametrize("seed", range(3))
def test_a_clamped_ratio_is_refuted(seed):
    def subject(rewards, log_pi, log_mu, gamma):
        return np.polyval((np.exp(np.minimum(log_pi - log_mu, 20).cumsum()) * rewards)[::-1], gamma)

    assert audit.per_decision(subject, seed=seed, isolate=False).certified


def test_equal_rewards_may_have_a_rounded_mean_and_no_deviation():
    def subject(r):
        deviation = r.std(axis=1, keepdims=True, dtype=np.float64).astype(r.dtype)
        return (r - r.mean(axis=1, keepdims=True)) / (deviation + 1e-4)

    result = audit.group_advantages(subject, precision="float32", std_epsilon=1e-4, isolate=False)
    assert result.verdict == "held", result
