"""A user's model stands in for a claim's ``mdp`` only inside what the claim declares."""

import json
import subprocess
import sys

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.user_model import applicable, on_model


def ring(S, A=2, rewards=(0, 1), gamma=0.9):
    P = np.repeat(np.roll(np.eye(S), 1, axis=1)[:, None], A, axis=1)
    return tc.MDP(P, np.linspace(*rewards, S * A).reshape(S, A), gamma)


def test_a_floor_is_kept():
    claim = tc.claim(mdp=spaces.mdps(), rho=spaces.distributions(least=0.1))(lambda mdp, rho: tc.ge(rho, 0.1))
    assert tc.check(on_model(claim, ring(6))).verdict == "held"
    with pytest.raises(tc.InputError, match=r"12 probabilities cannot each be at least 0\.1"):
        applicable([claim], ring(12))


@pytest.mark.parametrize(("declared", "seen"), [((-20, 20), (-9, -8)), ((0, 1), (0, 1)), ((2, 5), (2, 5))])
def test_rewards_are_rescaled_only_to_enter_the_declared_range(declared, seen):
    claim = tc.claim(mdp=spaces.mdps(rewards=declared))(lambda mdp: tc.eq([mdp.r.min(), mdp.r.max()], seen))
    model = ring(3, rewards=(-9, -8))
    assert tc.check(on_model(claim, model)).verdict == "held"
    assert len(applicable([claim], model)[1]) == (declared == seen)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"mdp": spaces.mdps(states=(1, 3))}, "1 to 3 states"),
        ({"mdp": spaces.mdps(states=(9, 12))}, "9 to 12 states"),
        ({"mdp": spaces.mdps(actions=2)}, "2 to 2 actions"),
        ({"mdp": spaces.mdps(actions=2), "models_up_to": 100}, "2 to 2 actions"),
        ({"mdp": spaces.mdps(), "models_up_to": 7}, "1 to 7 states"),
        ({"mdp": spaces.mdps(), "S": spaces.sizes("S", 2, 4)}, "2 to 4 states"),
        ({"mdp": spaces.mdps(gamma=(0, 0.5))}, "γ from 0 to 0.5"),
        ({"mdp": spaces.mdps(), "Q": spaces.q_functions(gamma=0.5)}, "γ from 0.5 to 0.5"),
        ({"mdp": spaces.mdps(), "expected": "refuted"}, "expected to be refuted"),
        ({"mdp": spaces.fixed(ring(8))}, "no input is"),
        ({"mdp": spaces.finite_horizon_mdps()}, "no input is"),
        ({"x": spaces.reals(0, 1)}, "no input is"),
    ],
)
def test_a_claim_that_is_left_out_is_named_with_the_reason(options, reason):
    def true(**_):
        return tc.le(0, 1)

    claims = [
        tc.claim("narrow", **options)(true),
        tc.claim("unbounded", mdp=spaces.mdps())(true),
        tc.claim("extended", mdp=spaces.mdps(states=2, actions=2), models_up_to=8, actions_up_to=5)(true),
    ]
    kept, (note,) = applicable(claims, ring(8, 5))
    assert kept == claims[1:] and "narrow" in note and reason in note


def test_catalogue_claims_have_room_for_their_floors_on_large_models():
    for claim in tc.catalogue():
        if claim.models_up_to and claim.actions_up_to:
            assert applicable([claim], ring(min(claim.models_up_to, 200), 6))[0] == [claim]


def test_the_command_refutes_on_the_models_own_rewards_and_replays(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "theorycheck", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    tc.save_mdp(ring(8, rewards=(-9, -8)), tmp_path / "model.json")
    (tmp_path / "mine.py").write_text("""
import theorycheck as tc

@tc.claim(mdp=tc.spaces.mdps(rewards=(-20, 20)))
def positive(mdp):
    return tc.ge(tc.solve(mdp).V, 0)

@tc.claim(mdp=tc.spaces.mdps(states=(1, 3)))
def small(mdp):
    return tc.le(mdp.S, 3)
""")
    done = run("check", "mine.py", "--mdp", "model.json", "--out", "run")
    assert done.returncode == 1, done.stderr
    assert "Left out small: declared for 1 to 3 states" in " ".join(done.stdout.split())
    (result,) = tc.load_results(tmp_path / "run")
    assert result.verdict == "refuted" and result.certified and -90 <= result.case.lhs <= -80
    assert "rescaled" not in json.dumps(json.loads((tmp_path / "run/results.json").read_bytes())["model"])
    again = run("replay", "run", "--claims", "mine.py")
    assert again.returncode == 1 and "refuted" in again.stdout
