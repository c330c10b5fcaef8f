"""Sound estimators, and a role of the user's own at two lengths of trajectory."""

import numpy as np

from theorycheck import audit, spaces


def gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    errors = rewards + gamma * ~terminated * next_values - values
    decays = gamma * lam * ~(terminated | truncated)
    for t in reversed(range(len(errors) - 1)):
        errors[t] += decays[t] * errors[t + 1]
    return errors


def lambda_returns(rewards, values, next_values, terminated, truncated, gamma, lam):
    return values + gae(rewards, values, next_values, terminated, truncated, gamma, lam)


def traces_by_definition(features, gamma, lam):
    return [sum((gamma * lam) ** (t - k) * features[k] for k in range(t + 1)) for t in range(len(features))]


def traces(features, gamma, lam):
    result = np.array(features)
    for t in range(1, len(result)):
        result[t] += gamma * lam * result[t - 1]
    return result


def role(longest):
    features = spaces.arrays("T", values=(-1, 1), T=(1, longest))
    return audit.Role(
        "traces", traces_by_definition, features=features, gamma=spaces.discounts(), lam=spaces.reals(0, 1)
    )


short, long = role(16), role(160)
