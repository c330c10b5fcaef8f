"""Returns, advantages and off-policy estimates, each summed from its definition with no recursion.

A trajectory is a set of arrays ``[t]``. ``next_values[t]`` is the value of the observation that step t leads
to, and counts for nothing if the step is ``terminated``. Either flag ends an episode, as does the last step.
"""

from typing import Any

import numpy as np

from theorycheck.validation import Array


def gae(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    truncated: Array,
    gamma: float,
    lam: float,
) -> Array:
    """Aₜ = Σₖ (γλ)ᵏ δₜ₊ₖ over the rest of the episode, where δ = r + γV′ − V (Schulman et al., 2016)."""
    errors = rewards + gamma * (1 - terminated) * next_values - values
    return _traced(errors, gamma * lam * np.ones(len(errors)), terminated, truncated)


def n_step_returns(
    rewards: Array, next_values: Array, terminated: Array, truncated: Array, gamma: float, n: int
) -> Array:
    """Gₜ⁽ⁿ⁾ = Σₖ γᵏ rₜ₊ₖ + γᵐ V′ₜ₊ₘ₋₁ over k < m, where m is n or the steps left in the episode."""
    ahead, powers, returns = (1 - terminated) * next_values, _powers(gamma, len(rewards)), []
    for t, stop in enumerate(_stops(terminated, truncated)):
        steps = slice(t, min(t + int(n), stop))
        returns.append(_every_n_step_return(rewards[steps], ahead[steps], powers)[-1])
    return np.array(returns)


def lambda_returns(
    rewards: Array, next_values: Array, terminated: Array, truncated: Array, gamma: float, lam: float
) -> Array:
    """Gₜ = (1−λ) Σₙ λⁿ⁻¹ Gₜ⁽ⁿ⁾, where the longest return in the episode takes all the weight that is left."""
    ahead, returns = (1 - terminated) * next_values, []
    powers, weights = _powers(gamma, len(rewards)), _powers(lam, len(rewards))
    for t, stop in enumerate(_stops(terminated, truncated)):
        terms = weights[: stop - t] * _every_n_step_return(rewards[t:stop], ahead[t:stop], powers)
        returns.append((1 - lam) * terms[:-1].sum() + terms[-1])
    return np.array(returns)


def vtrace(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    truncated: Array,
    log_pi: Array,
    log_mu: Array,
    gamma: float,
    lam: float,
    rho_bar: float,
    c_bar: float,
) -> Array:
    """vₜ = Vₜ + Σₖ γᵏ cₜ⋯cₜ₊ₖ₋₁ ρₜ₊ₖ δₜ₊ₖ, with ρ = min(ρ̄, π/μ), c = λ min(c̄, π/μ) (Espeholt et al.)."""
    ratios = np.exp(log_pi - log_mu)
    errors = np.minimum(ratios, rho_bar) * (rewards + gamma * (1 - terminated) * next_values - values)
    return values + _traced(errors, gamma * lam * np.minimum(ratios, c_bar), terminated, truncated)


def vtrace_advantages(**x: Any) -> Array:
    """ρₜ(rₜ + γvₜ₊₁ − Vₜ), with V′ₜ for vₜ₊₁ at the end of an episode. It takes the arguments of `vtrace`."""
    targets, stops = vtrace(**x), _stops(x["terminated"], x["truncated"])
    ahead = np.array(
        [targets[t + 1] if t + 1 < stop else x["next_values"][t] for t, stop in enumerate(stops)]
    )
    errors = x["rewards"] + x["gamma"] * (1 - x["terminated"]) * ahead - x["values"]
    return np.minimum(np.exp(x["log_pi"] - x["log_mu"]), x["rho_bar"]) * errors


def retrace(
    rewards: Array,
    q: Array,
    next_values: Array,
    terminated: Array,
    truncated: Array,
    log_pi: Array,
    log_mu: Array,
    gamma: float,
    lam: float,
) -> Array:
    """Qₜ + Σₖ γᵏ cₜ₊₁⋯cₜ₊ₖ (r + γV′ − Q)ₜ₊ₖ, with c = λ min(1, π/μ) (Munos et al., 2016)."""
    errors = rewards + gamma * (1 - terminated) * next_values - q
    traces = lam * np.minimum(np.exp(log_pi - log_mu), 1)
    return q + _traced(errors, gamma * traces[1:], terminated, truncated)


def importance_sampling(rewards: Array, ratios: Array, gamma: float, weighted: bool = False) -> Array:
    """Each episode's return times the product of all its ratios π/μ. Arrays are ``[episode, t]``.

    If ``weighted``, the products are divided by their mean.
    """
    weights = np.cumprod(ratios, axis=1)[:, -1]
    return (weights / weights.mean() if weighted else weights) * _discounted(rewards, gamma)


def per_decision(rewards: Array, ratios: Array, gamma: float, weighted: bool = False) -> Array:
    """Σₜ γᵗ wₜ rₜ for each episode, where wₜ is the product of the ratios up to t (Precup et al., 2000)."""
    weights = np.cumprod(ratios, axis=1)
    return _discounted((weights / weights.mean(axis=0) if weighted else weights) * rewards, gamma)


def doubly_robust(rewards: Array, q: Array, values: Array, ratios: Array, gamma: float) -> Array:
    """Σₜ γᵗ (wₜ(rₜ − Q̂ₜ) + wₜ₋₁V̂ₜ) for each episode (Jiang and Li, 2016; Thomas and Brunskill, 2016)."""
    weights = np.array([_products(row) for row in ratios])
    return _discounted(weights[:, 1:] * (rewards - q) + weights[:, :-1] * values, gamma)


def categorical_projection(
    probabilities: Array, reward: float, terminated: int, gamma: float, v_min: float, v_max: float
) -> Array:
    """Atom i gets Σⱼ pⱼ max(0, 1 − |clip(r + γzⱼ) − zᵢ|/Δz) (Bellemare et al., 2017, equation 7)."""
    gap = (v_max - v_min) / (len(probabilities) - 1)
    atoms = v_min + gap * np.arange(len(probabilities))
    moved = np.minimum(np.maximum(reward + gamma * (1 - terminated) * atoms, v_min), v_max)
    return np.maximum(1 - np.abs(moved[None, :] - atoms[:, None]) / gap, 0) @ probabilities


def group_advantages(rewards: Array, leave_one_out: bool, ddof: int | None, std_epsilon: float) -> Array:
    """Each reward less the mean of its group, or of the others; over std + ε unless ``ddof`` is None."""
    n = len(rewards)
    gaps = (rewards[:, None] - rewards[None, :]).sum(axis=1)
    centred = gaps / (n - 1 if leave_one_out else n)
    if ddof is None or (gaps == 0).all():
        return centred
    return centred / (np.sqrt(((gaps / n) ** 2).sum() / (n - ddof)) + std_epsilon)


def kl_gradient(logits: Array, ref_logits: Array, forward: bool = False) -> Array:
    """The gradient in the logits of KL(π‖ref), or of KL(ref‖π) if ``forward``."""
    pi, ref = (np.exp(x - x.max()) / np.exp(x - x.max()).sum() for x in (logits, ref_logits))
    gaps = logits - ref_logits  # log(π/ref), but for a constant that cancels
    return pi - ref if forward else pi * (gaps - pi @ gaps)


def _stops(terminated: Array, truncated: Array) -> list[int]:
    """For each step, the index just past the last step of its episode."""
    stops: list[int] = []
    for t in range(len(terminated)):
        if terminated[t] or truncated[t] or t == len(terminated) - 1:
            stops += [t + 1] * (t + 1 - len(stops))
    return stops


def _products(factors: Array) -> Array:
    """1, f₀, f₀f₁, and so on."""
    return np.concatenate([[1.0], factors]).cumprod()


def _traced(errors: Array, links: Array, terminated: Array, truncated: Array) -> Array:
    """For each step, the later errors of its episode, each times the links that lie between."""
    stops = _stops(terminated, truncated)
    return np.array([_products(links[t : stop - 1]) @ errors[t:stop] for t, stop in enumerate(stops)])


def _powers(x: float, highest: int) -> Array:
    return _products(x * np.ones(highest))


def _every_n_step_return(rewards: Array, ahead: Array, powers: Array) -> Array:
    """``powers`` are those of γ, at least up to the number of steps."""
    n = len(rewards)
    return (powers[:n] * rewards).cumsum() + powers[1 : n + 1] * ahead


def _discounted(rewards: Array, gamma: float) -> Array:
    return rewards @ _powers(gamma, rewards.shape[1] - 1)
