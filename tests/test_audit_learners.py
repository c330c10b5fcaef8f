"""Learners in a Gymnasium environment built from a model."""

import functools

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import audit

env_checker = pytest.importorskip("gymnasium.utils.env_checker")


def q_learning(
    env, gamma, steps, rate=lambda n: 0.1, ends=lambda te, tr: te, overwrite=False, explore=0.2, resets=True
):
    Q, rng = np.zeros((env.observation_space.n, env.action_space.n)), np.random.default_rng(0)
    n, (s, _) = 0 * Q, env.reset(seed=0)
    for _ in range(steps):
        a = env.action_space.sample() if rng.random() < explore else Q[s].argmax()
        successor, reward, terminated, truncated, _ = env.step(a)
        n[s, a] += 1
        target = reward + gamma * Q[successor].max() * (not ends(terminated, truncated))
        Q[s, a] += (1 if overwrite and terminated else rate(n[s, a])) * (target - Q[s, a])
        s = env.reset()[0] if truncated or (terminated and resets) else successor
    return Q


def model_based(env, H, episodes, absorbs=True):
    """Plays at random, then plans. Unless it ``absorbs``, a terminal state stays optimistic."""
    S, A = env.observation_space.n, env.action_space.n
    counts, total, n = np.zeros((S, A, S)), np.zeros((S, A)), np.zeros((S, A))
    for _ in range(episodes):
        (s, _), done = env.reset(), False
        while not done:
            successor, reward, terminated, truncated, _ = env.step(a := env.action_space.sample())
            counts[s, a, successor] += not (terminated and absorbs)
            n[s, a], total[s, a] = n[s, a] + 1, total[s, a] + reward
            s, done = successor, terminated or truncated
    V, policy = np.zeros(S), np.zeros((H, S), int)
    for t in reversed(range(H)):
        Q = np.where(n > 0, (total + counts @ V) / np.maximum(n, 1), H - t)
        V, policy[t] = Q.max(1), Q.argmax(1)
    return policy


def test_the_environment_follows_gymnasium_and_its_model():
    env = audit.Environment(tc.MDP([[[0.75, 0.25]], [[0, 1]]], [[2], [0]], 0.9), limit=2)
    env_checker.check_env(env, skip_render_check=True)
    endings = []
    for _ in range(4000):
        step = (env.reset()[0], 2, False, False)
        while not any(step[2:4]):
            assert step[:2] == (0, 2)
            step = env.step(0)
        endings.append(step[2])
    assert np.mean(endings) == pytest.approx(1 - 0.75**2, abs=0.04)  # five standard deviations


@pytest.mark.parametrize("rate", [lambda n: 0.1, lambda n: 0.5, lambda n: 1 / n])
def test_q_learning_holds_at_any_sound_step_size(rate):
    result = audit.learner(functools.partial(q_learning, rate=rate), steps=2000)
    assert result.verdict == "held", result


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"ends": lambda terminated, truncated: terminated or truncated}, "time limit cuts the bootstrap"),
        ({"ends": lambda terminated, truncated: False}, "bootstraps through"),
        ({"ends": lambda terminated, truncated: terminated and not truncated}, "is also truncated"),
        ({"overwrite": True}, "skips the step size"),
        ({"explore": 0}, "missed in all"),
        ({"resets": False}, "call reset first"),
    ],
)
def test_a_faulty_q_learner_is_refuted(fault, words):
    result = audit.learner(functools.partial(q_learning, **fault), steps=500)
    assert result.verdict == "refuted"
    assert words in result.reason + result.notes["likely cause"]


def test_a_wrong_discount_is_not_blamed_on_the_time_limit():
    result = audit.learner(lambda env, gamma, steps: q_learning(env, 0.9 * gamma, steps), steps=200)
    assert (result.verdict, result.notes["likely cause"]) == ("refuted", "")


def test_a_slow_learner_is_not_accused():
    result = audit.learner(functools.partial(q_learning, rate=lambda n: 2e-4), steps=500, cases=1)
    assert (result.verdict, result.reason) == ("inconclusive", "it is still converging; give it more steps")


def test_a_terminal_state_that_stays_optimistic_is_found():
    assert audit.finite_learner(model_based, episodes=200).verdict == "held"
    result = audit.finite_learner(functools.partial(model_based, absorbs=False), episodes=100)
    assert (result.case.lhs, result.case.rhs) == pytest.approx((0.3, 0.7))
    assert "terminal state" in result.notes["likely cause"]


def test_a_policy_in_reverse_order_is_not_blamed_on_the_terminal_state():
    """It quits at once too, as if the terminal state paid."""
    result = audit.finite_learner(lambda *task: model_based(*task)[::-1], episodes=50)
    assert (result.case.lhs, result.case.rhs) == pytest.approx((0.3, 0.7))
    assert (result.verdict, result.notes["likely cause"]) == ("refuted", "")


def sarsa(env, gamma, steps, rate=lambda n: 0.1, expected=False, explore=0.1):
    Q, rng = np.zeros((env.observation_space.n, env.action_space.n)), np.random.default_rng(0)

    def act(s):
        return env.action_space.sample() if rng.random() < explore else Q[s].argmax()

    n, (s, _) = 0 * Q, env.reset(seed=0)
    a = act(s)
    for _ in range(steps):
        successor, reward, terminated, truncated, _ = env.step(a)
        n[s, a], following, row = n[s, a] + 1, act(successor), Q[successor]
        ahead = (1 - explore) * row.max() + explore * row.mean() if expected else row[following]
        Q[s, a] += rate(n[s, a]) * (reward + gamma * ahead * (not terminated) - Q[s, a])
        s, a = (s := env.reset()[0], act(s)) if terminated or truncated else (successor, following)
    return Q


@pytest.mark.parametrize(
    "style", [{}, {"rate": lambda n: 0.5}, {"expected": True}, {"rate": lambda n: n**-0.7}]
)
def test_sarsa_keeps_the_promise_of_its_own_policy(style):
    result = audit.learner(functools.partial(sarsa, **style), on_policy=0.1, steps=2000)
    assert result.verdict == "held", result


def test_the_bias_of_a_large_step_on_policy_is_allowed():
    case = {
        "mdp": tc.MDP([[[1], [1]]], [[0, -1]], 0.75),
        "limit": 10,
        "noise": 0.0,
        "disguise": False,
        "seed": 0,
    }
    subject = functools.partial(sarsa, rate=lambda n: 0.5)
    assert audit.learner(subject, on_policy=0.1, steps=1000, only=[case]).verdict == "held"


def test_q_learning_does_not_pass_for_sarsa():
    assert audit.learner(q_learning, on_policy=0.1, steps=1000).verdict == "refuted"


def counting(env, gamma, steps, weights=lambda counts: counts, reward=lambda r: r, most=1):
    """Plays at random, then plans. The last column of the counts is for the steps that terminate."""
    S, A = env.observation_space.n, env.action_space.n
    counts, total, (s, _) = np.zeros((S, A, S + 1)), np.zeros((S, A)), env.reset()
    for _ in range(steps):
        successor, r, terminated, truncated, _ = env.step(a := env.action_space.sample())
        counts[s, a, S if terminated else successor] += 1
        total[s, a] += reward(r)
        s = env.reset()[0] if terminated or truncated else successor
    P, Q = weights(counts) / weights(counts).sum(2, keepdims=True).clip(min=1), np.zeros((S, A))
    for _ in range(50):
        Q = total / counts.sum(2).clip(min=1) + min(gamma, most) * P[..., :S] @ Q.max(1)
    return Q


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"reward": lambda r: np.clip(r, -1, 1)}, "it clips rewards to [−1, 1]"),
        ({"most": 0.9}, ""),
        ({"weights": np.sign}, ""),
        (
            {"weights": lambda n: n * (n > 0.15 * n.sum(2, keepdims=True))},
            "it counts only the likeliest successor",
        ),
    ],
)
def test_large_rewards_long_horizons_and_rare_moves_count(fault, cause):
    result = audit.learner(functools.partial(counting, **fault), steps=300)
    assert (result.verdict, result.notes["likely cause"]) == ("refuted", cause)


def test_a_learner_meets_the_range_that_was_asked_for():
    result = audit.learner(counting, gamma=(0, 0.999), steps=300)
    assert result.verdict == "held" and "γ 0 to 0.999; rewards -1000 to 1000" in result.domain
    with pytest.raises(tc.InputError, match="draws states up to 4"):
        audit.learner(counting, states=(1, 50))


@pytest.mark.parametrize("explore", [0.05, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_steps_of_one_over_n_are_not_accused_of_remembering_old_targets(explore, seed):
    subject = functools.partial(q_learning, rate=lambda n: 1 / n, explore=explore)
    result = audit.learner(subject, steps=1000, states=3, actions=2, cases=1, seed=seed)
    assert result.verdict in ("held", "inconclusive"), result


def double_q_learning(env, gamma, steps, explore, choose=np.argmax):
    rng, Q = np.random.default_rng(0), np.zeros((2, env.observation_space.n, env.action_space.n))
    n, (s, _) = 0 * Q, env.reset(seed=0)
    for _ in range(steps):
        a = int(rng.integers(Q.shape[2])) if rng.random() < explore else (Q[0, s] + Q[1, s]).argmax()
        successor, reward, terminated, truncated, _ = env.step(a)
        i = int(rng.random() < 0.5)
        n[i, s, a] += 1
        ahead = Q[1 - i, successor, choose(Q[i, successor])] * (not terminated)
        Q[i, s, a] += (reward + gamma * ahead - Q[i, s, a]) / n[i, s, a]
        s = env.reset()[0] if terminated or truncated else successor
    return Q.mean(axis=0)


def test_double_q_learning_is_given_time_to_forget():
    """On one of these models a poor action stays greedy for thousands of steps."""
    sound = functools.partial(double_q_learning, explore=0.1)
    assert audit.learner(sound, steps=1000).verdict in ("held", "inconclusive")
    assert audit.learner(functools.partial(sound, choose=np.argmin), steps=200).verdict == "refuted"


def test_steps_of_one_over_n_do_not_excuse_a_learner_that_never_explores():
    subject = functools.partial(q_learning, rate=lambda n: 1 / n, explore=0)
    assert audit.learner(subject, steps=500, states=3, actions=2, cases=1).verdict == "refuted"
