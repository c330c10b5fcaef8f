"""Audit the estimators of released packages. docs/auditing.md has the set-up and the outcome.

Usage: python benchmarks/field_estimators.py [WORD], to run the rows whose name contains WORD.
"""

import sys
from functools import partial
from importlib import metadata

import jax
import numpy as np
import rlax
import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.buffers import RolloutBuffer
from tianshou.algorithm import Algorithm
from tianshou.data import Batch, ReplayBuffer
from torchrl.objectives.value import functional

from theorycheck import audit


def sb3_gae(rewards, values, last_value, done, gamma, lam):
    T, B = rewards.shape
    buffer = RolloutBuffer(T, Discrete(1), Discrete(1), "cpu", gae_lambda=lam, gamma=gamma, n_envs=B)
    buffer.rewards, buffer.values, buffer.episode_starts[1:] = rewards, values, done[:-1]
    buffer.compute_returns_and_advantage(torch.from_numpy(last_value), done[-1])
    return buffer.advantages, buffer.returns


def torchrl_gae(estimate, rewards, values, next_values, terminated, truncated, gamma, lam):
    steps = (values, next_values, rewards, terminated | truncated, terminated)
    return estimate(gamma, lam, *(x[..., None] for x in steps))[0][..., 0]


def torchrl_lambda(estimate, rewards, values, next_values, terminated, truncated, gamma, lam):
    steps = (next_values, rewards, terminated | truncated, terminated)
    return estimate(gamma, lam, *(x[..., None] for x in steps))[..., 0]


def torchrl_vtrace(rewards, values, next_values, terminated, truncated, log_pi, log_mu, gamma, _, *caps):
    steps = (log_pi, log_mu, values, next_values, rewards, terminated | truncated, terminated)
    return [
        x[..., 0] for x in functional.vtrace_advantage_estimate(gamma, *(x[..., None] for x in steps), *caps)
    ]


@jax.jit
def rlax_gae(rewards, values, done, gamma, lam):
    return rlax.truncated_generalized_advantage_estimation(rewards, gamma * ~done, lam, values)


@jax.jit
def rlax_lambda(rewards, values, done, gamma, lam):
    return rlax.lambda_returns(rewards, gamma * ~done, values[1:], lam)


@jax.jit
def rlax_vtrace(rewards, values, done, log_pi, log_mu, gamma, lam, rho_bar, _):
    ratios = jax.numpy.exp(log_pi - log_mu)
    return values[:-1] + rlax.vtrace(values[:-1], values[1:], rewards, gamma * ~done, ratios, lam, rho_bar)


@jax.jit
def rlax_projection(probabilities, rewards, terminated, gamma, v_min, v_max):
    atoms = jax.numpy.linspace(v_min, v_max, probabilities.shape[1])
    moved = rewards[:, None] + gamma * ~terminated[:, None] * atoms
    return jax.vmap(rlax.categorical_l2_project, (0, 0, None))(moved, probabilities, atoms)


def tianshou_gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    T, done = len(rewards), terminated | truncated
    buffer = ReplayBuffer.from_data(
        np.zeros(T), np.zeros(T), rewards, terminated, truncated, done, np.zeros(T)
    )
    batch = Batch(rew=rewards, terminated=terminated, truncated=truncated)
    return Algorithm.compute_episodic_return(batch, buffer, np.arange(T), next_values, values, gamma, lam)[1]


def rows():
    sb3 = {"axes": "TB", "ends": "done", "bootstrap": "last", "precision": "float32"}
    tensors = {"arrays": "torch", "axes": "BT"}
    appended = {"arrays": "jax", "ends": "done", "bootstrap": "appended"}
    loop, vectorised = (
        partial(torchrl_gae, getattr(functional, f"{prefix}generalized_advantage_estimate"))
        for prefix in ("", "vec_")
    )
    lambda_loop, lambda_vectorised = (
        partial(torchrl_lambda, getattr(functional, f"{prefix}td_lambda_return_estimate"))
        for prefix in ("", "vec_")
    )
    usual = {"gamma": (0.5, 0.999), "lam": (0.5, 1)}
    return [
        ("stable-baselines3", "GAE", audit.gae, sb3_gae, sb3 | {"returns": ("advantages", "returns")}),
        ("torchrl", "GAE", audit.gae, loop, tensors),
        ("torchrl", "vectorised GAE", audit.gae, vectorised, tensors),
        ("torchrl", "vectorised GAE, γ and λ from ½", audit.gae, vectorised, tensors | usual),
        ("torchrl", "λ-returns", audit.lambda_returns, lambda_loop, tensors),
        ("torchrl", "vectorised λ-returns", audit.lambda_returns, lambda_vectorised, tensors),
        (
            "torchrl",
            "vectorised λ-returns, γ and λ from ½",
            audit.lambda_returns,
            lambda_vectorised,
            tensors | usual,
        ),
        (
            "torchrl",
            "V-trace",
            audit.vtrace,
            torchrl_vtrace,
            tensors | {"lam": 1, "returns": ("advantages", "targets")},
        ),
        ("rlax", "GAE", audit.gae, rlax_gae, appended),
        ("rlax", "λ-returns", audit.lambda_returns, rlax_lambda, appended),
        ("rlax", "V-trace", audit.vtrace, rlax_vtrace, appended | {"c_bar": 1}),
        ("rlax", "projection", audit.categorical_projection, rlax_projection, {"arrays": "jax"}),
        ("tianshou", "GAE", audit.gae, tianshou_gae, {}),
    ]


def main():
    for package, name, role, subject, options in rows():
        title = f"{package} {metadata.version(package)}, {name}"
        if "".join(sys.argv[1:]) in title:
            result = role(subject, **options, isolate=False)  # so that the packages are imported only once
            print(f"{title}: {result.verdict} after {result.cases} cases, {result.seconds:.1f} s")
            for line in (result.reason, result.notes.get("likely cause"), result.counterexample):
                if line:
                    print(f"    {line}", flush=True)


if __name__ == "__main__":
    main()
