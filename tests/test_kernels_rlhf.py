"""The RLHF formulas and fits against closed forms, cone programmes, grids and exact laws."""

import itertools
import math

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, rel_entr

from theorycheck import exact
from theorycheck.algorithms import rlhf
from theorycheck.algorithms.preferences import NoMinimiser, reward_mle, vpo, vpo_online
from theorycheck.errors import InputError
from theorycheck.oracles.rlhf import best_kl_policy, pessimistic_reward

SIX_TO_FOUR = [[[0, 6], [4, 0]]]


def setting(seed, X=3, Y=4):
    rng = np.random.default_rng(seed)
    pi_ref, pi_cal = rng.dirichlet(np.full(Y, 2), (2, X))
    laws = {"pi_ref": pi_ref, "pi_cal": pi_cal, "rho": rng.dirichlet(np.full(X, 2))}
    return rng, rng.normal(size=(X, Y)), rng.poisson(1.0, (X, Y, Y)), laws


def test_probability_and_likelihood_keep_their_tails():
    r = np.array([[0.0, 1.0, 600.0, -3000.0]])
    np.testing.assert_allclose(rlhf.bradley_terry(r)[0], expit(r.T - r), rtol=1e-14)
    assert rlhf.preference_loss([[0, 2000]], [[[0, 3], [5, 0]]]) == 6000
    assert rlhf.preference_loss([[0, 50]], [[[0, 0], [1, 0]]]) == pytest.approx(math.exp(-50), abs=0)
    assert rlhf.kl_policy([[0, 2000]], 0.01).tolist() == [[0, 1]]
    assert rlhf.optimal_kl_value([[0, 2000]], 0.01) == pytest.approx(2000 - 0.01 * math.log(2), abs=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_the_regularised_policy_against_a_cone_programme(seed):
    _, r, _, laws = setting(seed)
    pi_ref, rho = laws["pi_ref"], laws["rho"]
    pi, value = best_kl_policy(r, 0.6, pi_ref, rho)
    np.testing.assert_allclose(rlhf.kl_policy(r, 0.6, pi_ref=pi_ref), pi, atol=1e-4)
    assert rlhf.optimal_kl_value(r, 0.6, pi_ref=pi_ref, rho=rho) == pytest.approx(value, abs=1e-6)
    assert rlhf.kl_value(r, pi, 0.6, pi_ref=pi_ref, rho=rho) == pytest.approx(value, abs=1e-6)


def test_the_value_of_a_policy_with_zeros():
    assert rlhf.kl_value([[3, 1]], [[1, 0]], 2) == pytest.approx(3 - 2 * math.log(2))


@pytest.mark.parametrize("bound", [None, 0.3])
@pytest.mark.parametrize("dimension", [None, 3])
@pytest.mark.parametrize("alpha", [0, 5])
@pytest.mark.parametrize("seed", range(2))
def test_fits_against_a_cone_programme(seed, alpha, dimension, bound):
    rng, _, wins, laws = setting(seed)
    wins = wins + (alpha == 0)
    features = dimension and rng.normal(size=(3, 4, dimension)) / 3
    r, least = pessimistic_reward(wins, 0.7, alpha, **laws, features=features, bound=bound)
    fit = vpo(wins, 0.7, alpha=alpha, **laws, features=features, bound=bound)
    values = [rlhf.vpo_objective(reward, wins, 0.7, alpha=alpha, sign=-1, **laws) for reward in (r, fit.r)]
    np.testing.assert_allclose(values, least, rtol=1e-7)
    np.testing.assert_allclose(fit.policy, rlhf.kl_policy(r, 0.7, pi_ref=laws["pi_ref"]), atol=1e-3)
    np.testing.assert_allclose(fit.r, fit.theta if features is None else features @ fit.theta)
    assert np.abs(fit.theta).max() <= (bound or math.inf)


@pytest.mark.parametrize(("alpha", "bound"), [(0, 1), (30, 0.3), (30, None)])
@pytest.mark.parametrize("Y", [1, 2, 5])
def test_a_fit_of_many_prompts_has_no_slope_left(Y, alpha, bound):
    _, _, wins, laws = setting(0, X=19, Y=Y)
    fit = vpo(wins, 0.3, alpha=alpha, bound=bound, **laws)
    surprise = wins * expit(fit.r[:, None] - fit.r[:, :, None])
    slope = (surprise.sum(1) - surprise.sum(2)) + alpha * laws["rho"][:, None] * (fit.policy - laws["pi_cal"])
    limit = bound or math.inf
    np.testing.assert_allclose(np.clip(fit.r - slope, -limit, limit), fit.r, rtol=0, atol=1e-8)


@pytest.mark.parametrize("losses", [1, 4, 10**9])
def test_the_mle_of_two_answers_is_the_log_odds(losses):
    r = reward_mle([[[0, 6], [losses, 0]]]).r[0]
    np.testing.assert_allclose(r, np.array([0.5, -0.5]) * math.log(6 / losses), atol=1e-6)


def test_the_mle_exists_exactly_when_every_win_lies_on_a_cycle():
    for edges in itertools.product([0, 1], repeat=6):
        wins = np.zeros((2, 3, 3))
        wins[1][~np.eye(3, dtype=bool)] = edges
        component = connected_components(wins[1], connection="strong")[1]
        if all(component[y] == component[z] for y, z in np.argwhere(wins[1])):
            assert np.abs(reward_mle(wins).r).max() < 2
        else:
            with pytest.raises(NoMinimiser, match="on prompt 1"):
                reward_mle(wins)


def test_features_or_a_bound_or_pessimism_can_restore_a_minimiser():
    wins = [[[0, 3], [0, 0]], [[0, 1], [0, 0]]]
    assert reward_mle(wins, features=[[[1], [0]], [[0], [1]]]).theta == pytest.approx([math.log(3)])
    with pytest.raises(NoMinimiser, match="answer 0 from rising ever further above that of answer 1"):
        reward_mle(wins, features=[[[1e-8], [0]], [[1e-8], [0]]])
    assert reward_mle(wins, bound=4).r.tolist() == [[4, -4], [4, -4]]
    assert vpo(wins[:1], 1, alpha=1).policy[0, 0] == pytest.approx(3.5 / 4)
    assert vpo(wins[:1], 1, alpha=1, pi_cal=[[0, 1]]).policy[0, 0] == pytest.approx(3 / 4)
    with pytest.raises(NoMinimiser):
        vpo(wins[:1], 1, alpha=1, pi_cal=[[1, 0]])


@pytest.mark.parametrize("seed", range(12))
def test_an_online_update_is_a_local_minimiser(seed):
    rng, _, wins, laws = setting(seed, X=2)
    features = rng.normal(size=(2, 4, 3))
    options = {"alpha": [1, 10, 100][seed % 3], "sign": 1, **laws}
    fit = vpo(wins, 0.3, features=features, bound=1, **options)
    least = rlhf.vpo_objective(fit.r, wins, 0.3, **options)
    for move in 1e-3 * rng.normal(size=(100, 3)):
        nearby = features @ np.clip(fit.theta + move, -1, 1)
        assert rlhf.vpo_objective(nearby, wins, 0.3, **options) >= least - 1e-12


def test_an_online_update_leaves_a_stationary_maximum():
    assert sorted(vpo(np.zeros((1, 2, 2)), 1, alpha=1, sign=1, bound=2).r[0]) == [-2, 2]


def test_preference_datasets_follow_the_model():
    _, r, _, laws = setting(0)
    pi, rho = laws["pi_ref"], laws["rho"]
    wins = rlhf.preference_dataset(r, 10**12, behaviour=pi, rho=rho, seed=1)
    assert wins.sum() == 10**12
    np.testing.assert_allclose((wins.sum(axis=1) + wins.sum(axis=2)) / 2e12, rho[:, None] * pi, atol=1e-5)
    np.testing.assert_allclose(reward_mle(wins).r, r - r.mean(axis=1, keepdims=True), atol=1e-3)


def test_the_first_online_round_follows_its_law():
    _, r, _, laws = setting(1, X=2, Y=3)
    pi, rho = laws["pi_ref"], laws["rho"]
    run = vpo_online(r, 0.5, rounds=1, bound=2, trials=10_000, **laws)
    joint = 2 * rho[:, None, None] * pi[:, :, None] * pi[:, None] * expit(r[:, :, None] - r[:, None])
    assert (np.abs(run.wins.mean(axis=0) - joint) < 6 * np.sqrt(joint / 10_000) + 1e-3).all()


@pytest.mark.parametrize("linear", [False, True])
def test_online_vpo_ends_at_the_minimiser_and_accounts_its_gaps(linear):
    rng, _, _, laws = setting(2, X=2, Y=3)
    phi = rng.normal(size=(2, 3, 2)) / 2
    r, options = phi @ [0.8, -0.5], {"alpha": 3, "bound": 2, "features": phi if linear else None, **laws}
    run, longer = (vpo_online(r, 1.5, rounds=rounds, trials=2, **options) for rounds in (3000, 3001))
    best = rlhf.kl_policy(r, 1.5, pi_ref=laws["pi_ref"])
    for wins, policy, gaps in zip(run.wins, run.policy, longer.gaps, strict=True):
        assert wins.sum() == 3000
        np.testing.assert_allclose(policy, vpo(wins, 1.5, sign=1, **options).policy, atol=1e-9)
        for t, played in [(0, laws["pi_ref"]), (3000, policy)]:
            assert gaps[t] == pytest.approx(1.5 * laws["rho"] @ rel_entr(played, best).sum(axis=1))
    np.testing.assert_allclose(run.policy, [best, best], atol=0.06)
    np.testing.assert_allclose(run.regret[:, -1], run.gaps.sum(axis=1))


def test_online_trials_depend_on_the_seed_and_their_number_alone(monkeypatch):
    r = setting(3)[1]
    many = vpo_online(r, 1, rounds=300, bound=3, trials=9, seed=5)
    monkeypatch.setenv("THEORYCHECK_THREADS", "1")
    np.testing.assert_array_equal(vpo_online(r, 1, rounds=300, bound=3, trials=2, seed=5).gaps, many.gaps[:2])
    assert (many.gaps[0] != many.gaps[1]).any()


def test_the_formulas_replay_exactly():
    def residual(r, wins, beta):
        pi = rlhf.kl_policy(r, beta)
        value = rlhf.vpo_objective(r, wins, beta, alpha=2, sign=1)
        return value - rlhf.dpo_loss(pi, wins, beta) + 2 * rlhf.kl_value(rlhf.calibrate(r), pi, beta)

    _, r, wins, _ = setting(0)
    assert abs(exact.exactly(residual)(r, wins, 0.3)) < 1e-100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wins": [[0, 1], [1, 0]]}, "wins must be a table"),
        ({"wins": [[[0, -1], [1, 0]]]}, r"wins\[0, 0, 1\] is -1"),
        ({"beta": 0}, "beta"),
        ({"alpha": -1}, "alpha"),
        ({"sign": 0}, "sign must be 1"),
        ({"sign": 1}, "bound is needed"),
        ({"bound": 0}, "bound"),
        ({"pi_ref": [[1, 0]]}, r"pi_ref\[0, 1\] is 0"),
        ({"pi_cal": [[1, 1]]}, "sum to 2"),
        ({"rho": [0.5, 0.5]}, "rho must have shape"),
        ({"features": np.ones((1, 3, 2))}, "features must have shape"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        vpo(**{"wins": SIX_TO_FOUR, "beta": 1, "alpha": 1, **change})


def test_a_last_step_across_a_flat_region_does_not_leave_the_minimum():
    """With no data the least objective has π = π_cal, which β = 0.1 reaches on a wide plateau of the box."""
    laws = {"pi_ref": [[0.999, 0.001]] * 2, "pi_cal": np.eye(2), "rho": [0.01, 0.99]}
    features = [[[0, -1], [0, 1]], [[-1, -1], [1, -0.98]]]
    fit = vpo(np.zeros((2, 2, 2)), 0.1, alpha=1, features=features, bound=2, **laws)
    np.testing.assert_allclose(fit.policy, np.eye(2), atol=1e-9)


def test_a_flat_direction_does_not_cost_the_others_their_last_step():
    """Answer 1 is never compared, so it drifts down a tail while answer 2 has a last 10⁻⁸ to go."""
    wins = np.zeros((1, 4, 4))
    wins[0, 2, 0] = wins[0, 2, 3] = wins[0, 3, 2] = 20
    fit = vpo(wins, 0.1, alpha=3, bound=2, pi_ref=[[0.997, 0.001, 0.001, 0.001]], pi_cal=[[0, 0, 0, 1]])
    r = fit.r[0]
    assert (r[0], r[3]) == (-2, 2)
    slope = 20 * (expit(r[2] - 2) - expit(2 - r[2]) - expit(-2 - r[2])) + 3 * expit((r[2] - 2) / 0.1)
    assert abs(slope) < 1e-10


def test_a_search_ends_where_rounding_bends_an_unbounded_objective_down():
    wins, pi_ref = np.zeros((1, 5, 5)), np.full((1, 5), 1e-6)
    wins[0, 0, 4] = wins[0, 2, 0] = 8e6
    pi_ref[0, 3] = 1 - 4e-6
    with pytest.raises(NoMinimiser):
        vpo(wins, 0.02469094302770328, alpha=1e-9, pi_ref=pi_ref, pi_cal=[[0, 0, 0, 0, 1]])
