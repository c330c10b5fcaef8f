"""Sound estimators in three styles each, and faults planted in the first. The faults are model-labelled.

Usage: python benchmarks/estimator_faults.py [SEED]. A fault is one replacement in a subject's source.
"""

import inspect
import sys
import time

import numpy as np
from scipy.special import log_softmax, softmax

from theorycheck import audit


def gae_loop(rewards, values, next_values, terminated, truncated, gamma, lam):
    out, ahead, done = np.zeros_like(rewards), 0.0, terminated | truncated
    errors = rewards + gamma * ~terminated * next_values - values
    for t in reversed(range(len(rewards))):
        out[t] = ahead = errors[t] + gamma * lam * ~done[t] * ahead
    return out


def scan(errors, links):
    """x[t] = errors[t] + links[t]·x[t+1], by doubling."""
    x, links, step = errors.copy(), links.astype(errors.dtype), 1
    while step < len(x):
        x[:-step] += links[:-step] * x[step:]
        links[:-step] *= links[step:].copy()
        step *= 2
    return x


def by_matrix(errors, links):
    """The same, as a product with a triangular matrix."""
    later = np.triu(np.ones((len(errors), len(errors)), bool), 1)
    return np.triu(np.where(later, np.roll(links, 1), 1).cumprod(axis=1)).astype(errors.dtype) @ errors


def gae_by(solve):
    return lambda r, v, nv, te, tr, g, lam: solve(r + g * np.where(te, 0, nv) - v, g * lam * ~(te | tr))


def lambda_loop(rewards, values, next_values, terminated, truncated, gamma, lam):
    out, ahead = np.zeros_like(rewards), next_values[-1]
    for t in reversed(range(len(rewards))):
        mixed = next_values[t] if truncated[t] else (1 - lam) * next_values[t] + lam * ahead
        out[t] = ahead = rewards[t] + gamma * ~terminated[t] * mixed
    return out


def lambda_by(solve):
    return lambda r, v, *rest: v + gae_by(solve)(r, v, *rest)


def n_step_loop(rewards, values, next_values, terminated, truncated, gamma, n):
    out, ends = np.zeros_like(rewards), np.append(np.flatnonzero(terminated | truncated), len(rewards) - 1)
    for t in range(len(rewards)):
        last = min(t + n - 1, ends[ends >= t][0])
        m = last - t + 1
        out[t] = (
            gamma ** np.arange(m) @ rewards[t : last + 1] + gamma**m * ~terminated[last] * next_values[last]
        )
    return out


def n_step_sweeps(rewards, values, next_values, terminated, truncated, gamma, n):
    out = next_values
    for k in range(min(n, len(rewards))):
        ahead = np.where(truncated | (k == 0), next_values, np.append(out[1:], next_values[-1]))
        out = rewards + gamma * np.where(terminated, 0, ahead)
    return out


def n_step_errors(rewards, values, next_values, terminated, truncated, gamma, n):
    errors, episode = (
        rewards + gamma * ~terminated * next_values - values,
        np.cumsum(np.append(0, terminated | truncated)),
    )
    out, T = values.copy(), len(rewards)
    for k in range(min(n, T)):
        out[: T - k] += gamma**k * errors[k:] * (episode[k:T] == episode[: T - k])
    return out


def vtrace_loop(
    rewards, values, next_values, terminated, truncated, log_pi, log_mu, gamma, lam, rho_bar, c_bar
):
    ratios, done = np.exp(log_pi - log_mu), terminated | truncated
    rho, c = np.minimum(ratios, rho_bar), lam * np.minimum(ratios, c_bar)
    targets, ahead, discounts = values.copy(), 0.0, gamma * ~terminated
    for t in reversed(range(len(rewards))):
        error = rho[t] * (rewards[t] + discounts[t] * next_values[t] - values[t])
        ahead = error + gamma * c[t] * ~done[t] * ahead
        targets[t] += ahead
    following = np.where(done, next_values, np.append(targets[1:], next_values[-1]))
    return targets, rho * (rewards + discounts * following - values)


def vtrace_by(solve):
    def vtrace(r, v, nv, te, tr, log_pi, log_mu, g, lam, rho_bar, c_bar):
        rho, errors = np.exp(np.minimum(log_pi - log_mu, np.log(rho_bar))), r + g * ~te * nv - v
        gains = solve(rho * errors, g * lam * np.minimum(rho, c_bar) * ~(te | tr))
        return v + gains, rho * (errors + g * ~(te | tr) * np.append(gains[1:], 0))

    return vtrace


def retrace_loop(rewards, q, next_values, terminated, truncated, log_pi, log_mu, gamma, lam):
    c, out = lam * np.minimum(np.exp(log_pi - log_mu), 1), np.zeros_like(rewards)
    for t in reversed(range(len(rewards))):
        ahead = next_values[t]
        if t + 1 < len(rewards) and not truncated[t]:
            ahead = ahead + c[t + 1] * (out[t + 1] - q[t + 1])
        out[t] = rewards[t] + gamma * ~terminated[t] * ahead
    return out


def retrace_by(solve):
    def retrace(r, q, nv, te, tr, log_pi, log_mu, g, lam):
        traces = np.roll(np.exp(np.minimum(log_pi - log_mu, 0)), -1)
        return q + solve(r + g * ~te * nv - q, g * lam * traces * ~(te | tr))

    return retrace


def is_logs(rewards, log_pi, log_mu, gamma):
    return np.exp((log_pi - log_mu).sum()) * (gamma ** np.arange(len(rewards)) @ rewards)


def pdis_logs(rewards, log_pi, log_mu, gamma):
    return (gamma ** np.arange(len(rewards)) * np.exp(np.cumsum(log_pi - log_mu))) @ rewards


def dr_loop(rewards, q, values, log_pi, log_mu, gamma):
    estimate, ratios = 0.0, np.exp(log_pi - log_mu)
    for t in reversed(range(len(rewards))):
        estimate = values[t] + ratios[t] * (rewards[t] + gamma * estimate - q[t])
    return estimate


def dr_by(solve):
    return lambda r, q, v, pi, mu, g: solve(v + np.exp(pi - mu) * (r - q), g * np.exp(pi - mu))[0]


def pdis_by(solve):
    return lambda r, *rest: dr_by(solve)(r, 0 * r, 0 * r, *rest)


def c51_scatter(probabilities, rewards, terminated, gamma, v_min, v_max):
    B, N = probabilities.shape
    moved = rewards[:, None] + gamma * ~terminated[:, None] * np.linspace(v_min, v_max, N)
    place = (moved.clip(v_min, v_max) - v_min) / (v_max - v_min) * (N - 1)
    low = np.minimum(np.floor(place), N - 2).astype(int)
    high, out, rows = low + 1, np.zeros((B, N)), np.arange(B)[:, None]
    np.add.at(out, (rows, low), probabilities * (high - place))
    np.add.at(out, (rows, high), probabilities * (place - low))
    return out


def c51_interpolated(p, r, te, g, lo, hi):
    z = np.linspace(lo, hi, p.shape[1])
    return np.array(
        [(np.interp(r[:, None] + g * ~te[:, None] * z, z, hat) * p).sum(1) for hat in np.eye(len(z))]
    ).T


def c51_cumulative(p, r, te, g, lo, hi):
    z = np.linspace(lo, hi, p.shape[1])
    moved = r[:, None] + g * ~te[:, None] * z
    below = (((z[1:, None] - moved[:, None]) / (z[1] - z[0])).clip(0, 1) * p[:, None]).sum(axis=2)
    return np.diff(below, prepend=0, append=1)


def group_rows(rewards, mask):
    out = np.zeros_like(rewards)
    for b, row in enumerate(rewards):
        kept = row[mask[b]]
        out[b] = (row - kept.mean()) / (kept.std() + 1e-8)
    return out


def group_weights(rewards, mask):
    share = mask / mask.sum(axis=1, keepdims=True)
    centred = rewards - (share * rewards).sum(axis=1, keepdims=True)
    return mask * centred / (np.sqrt((share * centred**2).sum(axis=1, keepdims=True)) + 1e-8)


def group_nans(rewards, mask):
    kept = np.where(mask, rewards, np.nan)
    return np.nan_to_num(
        (kept - np.nanmean(kept, 1, keepdims=True)) / (np.nanstd(kept, 1, keepdims=True) + 1e-8)
    )


def kl_sampled(logits, ref_logits):
    pi, gaps = softmax(logits), log_softmax(logits) - log_softmax(ref_logits)
    weights = pi * gaps
    return weights - weights.sum() * pi


def kl_jacobian(logits, ref_logits):
    pi = softmax(logits)
    return (np.diag(pi) - np.outer(pi, pi)) @ (np.log(pi / softmax(ref_logits)) + 1)


def kl_pairs(logits, ref_logits):
    pi, gaps = softmax(logits), logits - ref_logits
    return pi * ((gaps[:, None] - gaps) @ pi)


OPTIONS = {"vtrace": {"returns": ("targets", "advantages")}, "group_advantages": {"mask": True}}
SOUND = {
    "gae": [gae_loop, gae_by(scan), gae_by(by_matrix)],
    "lambda_returns": [lambda_loop, lambda_by(scan), lambda_by(by_matrix)],
    "n_step_returns": [n_step_loop, n_step_sweeps, n_step_errors],
    "vtrace": [vtrace_loop, vtrace_by(scan), vtrace_by(by_matrix)],
    "retrace": [retrace_loop, retrace_by(scan), retrace_by(by_matrix)],
    "importance_sampling": [
        is_logs,
        lambda r, pi, mu, g: np.prod(np.exp(pi) / np.exp(mu)) * np.polyval(r[::-1], g),
        lambda r, pi, mu, g: np.exp(pi.sum() - mu.sum()) * scan(r, g + 0 * r)[0],
    ],
    "per_decision": [pdis_logs, pdis_by(scan), pdis_by(by_matrix)],
    "doubly_robust": [dr_loop, dr_by(scan), dr_by(by_matrix)],
    "categorical_projection": [c51_scatter, c51_interpolated, c51_cumulative],
    "group_advantages": [group_rows, group_weights, group_nans],
    "kl_gradient": [kl_sampled, kl_jacobian, kl_pairs],
}

REPORTED = [
    ("gae", "drops the error at a time limit", "= errors[t] +", "= errors[t] * ~truncated[t] +"),
    ("gae", "reads the end flag a step late", "~done[t]", "~done[min(t + 1, len(done) - 1)]"),
    ("gae", "adds the last bootstrap twice", "0.0, term", "next_values[-1], term"),
    ("gae", "divides by λ", "return out", "return out * lam / lam"),
    ("vtrace", "advantage reads the next episode", "np.where(done,", "np.where(terminated,"),
    ("retrace", "bootstraps from s", "= next_values[t]", "= q[t]"),
    ("n_step_returns", "discounts the bootstrap by γ", "gamma**m", "gamma"),
    ("categorical_projection", "loses mass on an atom", "low + 1, np", "np.ceil(place).astype(int), np"),
    ("kl_gradient", "k3 as a loss", "pi * gaps", "pi * (1 - np.exp(-gaps))"),
    ("group_advantages", "the baseline counts a rejected response", "kept.mean()", "row.mean()"),
    (
        "importance_sampling",
        "a ratio of logarithms",
        "np.exp((log_pi - log_mu).sum())",
        "np.prod(log_pi / log_mu)",
    ),
    ("doubly_robust", "runs backwards", "reversed(range(len(rewards)))", "range(len(rewards))"),
]
"""Kinds of fault from public bug reports. That of a mask that cuts the return is in the tests."""

PLANTED = [
    ("gae", "runs on after a truncation", "~done[t]", "~terminated[t]"),
    ("gae", "both flags cancel", "terminated | truncated", "terminated ^ truncated"),
    ("gae", "bootstraps when both flags are set", "~terminated *", "(~terminated | truncated) *"),
    ("gae", "no γ in the trace", "gamma * lam", "lam"),
    ("gae", "λ = 0 means the default", "gamma * lam", "gamma * (lam or 0.95)"),
    ("gae", "γ is capped", "gamma * lam", "min(gamma, 0.9999) * lam"),
    ("gae", "a float32 buffer", "zeros_like(rewards)", "zeros_like(rewards, 'f4')"),
    ("gae", "restarts every 512 steps", "* ahead", "* ahead * (t % 512 != 511)"),
    ("gae", "clips at a million", "return out", "return out.clip(-1e6, 1e6)"),
    ("gae", "flushes small errors", "= errors[t] +", "= errors[t] * (abs(errors[t]) > 1e-10) +"),
    ("gae", "misses the second of two ends", "~done[t]", "~(done[t] and not (t and done[t - 1]))"),
    ("gae", "takes a zero reward for padding", "return out", "return out * (rewards != 0)"),
    ("gae", "squeezes one step", "return out", "return out.squeeze()"),
    (
        "gae",
        "sums 256 terms",
        "return out",
        "return out - np.append(out[256:], 0 * out[:256]) * (gamma * lam) ** 256 * ~done.any()",
    ),
    ("lambda_returns", "starts from 0", "next_values[-1]", "0.0"),
    ("lambda_returns", "mixes in the current value", "(1 - lam) * next_values[t]", "(1 - lam) * values[t]"),
    ("lambda_returns", "ignores truncation", "if truncated[t]", "if False"),
    ("n_step_returns", "discounts a short return by γⁿ", "gamma**m", "gamma**n"),
    ("n_step_returns", "reads the first step's flag", "terminated[last]", "terminated[t]"),
    ("n_step_returns", "caps n at 100", "t + n - 1", "t + min(n, 100) - 1"),
    ("n_step_returns", "misses an end at its own step", "ends >= t]", "ends >= min(t + 1, len(out) - 1)]"),
    ("vtrace", "caps after λ", "lam * np.minimum(ratios, c_bar)", "np.minimum(lam * ratios, c_bar)"),
    ("vtrace", "the next step's trace", "c[t]", "c[min(t + 1, len(c) - 1)]"),
    ("vtrace", "clamps the log-ratio", "(log_pi - log_mu)", "((log_pi - log_mu).clip(-10, 10))"),
    ("vtrace", "pads μ", "np.exp(log_pi - log_mu)", "np.exp(log_pi) / (np.exp(log_mu) + 1e-8)"),
    ("vtrace", "an uncapped advantage", "targets, rho *", "targets, ratios *"),
    ("retrace", "this step's trace", "c[t + 1]", "c[t]"),
    ("retrace", "no cap", "log_mu), 1)", "log_mu), np.inf)"),
    ("retrace", "tree backup", "log_pi - log_mu", "log_pi"),
    ("retrace", "subtracts V for Q", "- q[t + 1]", "- next_values[t]"),
    (
        "importance_sampling",
        "products underflow",
        "np.exp((log_pi - log_mu).sum())",
        "np.exp(log_pi.sum()) / np.exp(log_mu.sum())",
    ),
    ("importance_sampling", "caps the weight", "(log_pi - log_mu).sum()", "min((log_pi - log_mu).sum(), 10)"),
    ("importance_sampling", "a mean of log-ratios", ".sum()", ".mean()"),
    ("per_decision", "only the step's own ratio", "np.cumsum(", "("),
    ("per_decision", "leaves out the step's own ratio", "log_mu))", "log_mu) - log_pi + log_mu)"),
    ("doubly_robust", "weights V̂ too", "values[t] + ratios[t] * (", "ratios[t] * (values[t] + "),
    ("doubly_robust", "discounts Q̂", "gamma * estimate - q[t]", "gamma * (estimate - q[t])"),
    (
        "categorical_projection",
        "repeated indices overwrite",
        "np.add.at(out, (rows, high), probabilities * (place - low))",
        "out[rows, high] += probabilities * (place - low)",
    ),
    ("categorical_projection", "assumes a symmetric support", ") - v_min)", ") + v_max)"),
    ("categorical_projection", "one row's flag for all", "terminated[:, None]", "terminated[:1, None]"),
    (
        "categorical_projection",
        "clips the reward first",
        "rewards[:, None]",
        "rewards[:, None].clip(v_min, v_max)",
    ),
    ("group_advantages", "the deviation of the batch", "kept.std()", "rewards[mask].std()"),
    ("group_advantages", "ε under the root", "(kept.std() + 1e-8)", "np.sqrt(kept.var() + 1e-8)"),
    ("group_advantages", "no ε", " + 1e-8", ""),
    (
        "group_advantages",
        "drops zero rewards",
        "row[mask[b]]",
        "row[mask[b] & ((row != 0) | (row == 0).all())]",
    ),
    ("kl_gradient", "k1 as a loss", "pi * gaps", "pi"),
    ("kl_gradient", "clamps the log-ratio", "pi * gaps", "pi * gaps.clip(-20, 20)"),
    ("kl_gradient", "an unstable softmax", "= softmax(logits)", "= np.exp(logits) / np.exp(logits).sum()"),
]
"""Faults that are in no report."""


def faulty(role, old, new):
    """The first sound subject of a role, with one replacement in its source."""
    sound = SOUND[role][0]
    source, names = inspect.getsource(sound), {"np": np, "softmax": softmax, "log_softmax": log_softmax}
    if source.count(old) != 1:
        raise ValueError(f"{old!r} is not in {sound.__name__} exactly once")
    exec(source.replace(old, new), names)
    return names[sound.__name__]


def run(role, subject, **options):
    return getattr(audit, role)(subject, **OPTIONS.get(role, {}), **options)


def main(seed):
    for title, faults in (("reported", REPORTED), ("planted", PLANTED)):
        caught = 0
        for role, name, old, new in faults:
            result = run(role, faulty(role, old, new), seed=seed, isolate=False)
            caught += result.verdict == "refuted"
            shape = np.shape(next(iter((result.counterexample or {"": 0}).values())))
            outcome = f"{result.verdict}, certified={result.certified}, {shape}, {result.seconds:.1f} s"
            print(f"{role}, {name}: {outcome}. {result.notes.get('likely cause', '')}", flush=True)
        print(f"Caught {caught} of {len(faults)} {title} faults.")
    for role, subjects in SOUND.items():
        for precision in ("float64", "float32"):
            start = time.process_time()
            results = [
                run(role, subject, seed=seed, precision=precision, isolate=False) for subject in subjects
            ]
            verdicts = ", ".join(f"{r.verdict} ({r.tightness or 0:.2f})" for r in results)
            print(
                f"{role} in {precision}: {verdicts}; {(time.process_time() - start) / 3:.1f} s each",
                flush=True,
            )


if __name__ == "__main__":
    main(int("".join(sys.argv[1:]) or 0))
