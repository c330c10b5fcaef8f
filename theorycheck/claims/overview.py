"""What a report of the catalogue opens with. It is stored with the run, as a report knows no claim."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

SUBJECT = "tabular reinforcement learning"

CONVENTIONS = (
    r"A model has $S$ states and $A$ actions, and a discount $\gamma$ or $H$ steps. "
    r"$h = 1/(1-\gamma)$ is its effective horizon. "
    "A number in brackets, such as (13), is an equation of the claim's source."
)

SOURCES = (
    {
        "name": "Tutorial",
        "authors": "Y. Chi, Y. Chen and Y. Wei",
        "title": "Statistical and Algorithmic Foundations of Reinforcement Learning",
    },
    {
        "name": "Lecture",
        "authors": "S. Dean",
        "title": "Exploration in MDPs",
        "place": "Cornell CS 4/5789, Lecture 22",
    },
)
"""``name`` is how a claim's ``source`` begins."""

HEADLINES = (
    ("γ-contraction", "The Bellman operator shrinks distances by γ", ["dp.bellman-contraction"]),
    (
        "Optimism",
        "UCB-VI's values lie above the optimal ones",
        ["online.optimism", "online.good-event", "online.optimism-on-event"],
    ),
    (
        "Pessimism",
        "VI-LCB's values lie below those of its policy",
        ["offline.pessimism", "offline.good-event", "offline.pessimism-on-event"],
    ),
    ("Robust duality", "The dual in total variation equals a cvxpy primal", ["robust.tv-duality"]),
    ("The NPG rate", "Natural policy gradient converges like 1/T", ["pg.npg-rate"]),
    (
        "Lower bounds",
        "Monte Carlo on their hard instances",
        ["generative.*-lower", "online.*-lower", "offline.*-lower", "robust.*-lower"],
    ),
)
"""The checks to read first: a name, what is checked, and patterns of ids."""

KEYWORDS = {
    "lower bound": ["*-lower", "*-lower-*"],
    "natural policy gradient NPG": ["*npg*"],
    "policy gradient": ["pg.*"],
    "value iteration": ["dp.vi-*", "*vi-lcb*", "*drvi*"],
    "sample complexity": ["generative.*-rate", "offline.*-rate", "robust.sample-*"],
    "distributionally robust": ["robust.*"],
    "human feedback preferences": ["rlhf.*"],
}
"""What people search for, where a claim's own text may put it otherwise."""


def overview(ids: Sequence[str]) -> dict[str, Any]:
    """`Record.overview` for a run of these claims of the catalogue."""

    def among(patterns: Sequence[str]) -> list[str]:
        return [id for id in ids if any(fnmatchcase(id, pattern) for pattern in patterns)]

    headlines = [{"name": name, "text": text, "claims": among(of)} for name, text, of in HEADLINES]
    return {
        "subject": SUBJECT,
        "conventions": CONVENTIONS,
        "sources": list(SOURCES),
        "headlines": [headline for headline in headlines if headline["claims"]],
        "keywords": {words: among(patterns) for words, patterns in KEYWORDS.items()},
    }
