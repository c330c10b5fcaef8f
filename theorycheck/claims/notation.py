"""What the statements call the claims' inputs and sides, where the code calls them something else.

A key is an input's name, or a side as `ast.unparse` writes it. Each pattern's entries join the ``notation``
of the claims that match it.
"""

from fnmatch import fnmatchcase

_SAMPLES = {"visits": "$N(s,a)$ in one copy of the data"}
_FIXED_POINT = r"\hat Q^*_{pe}"
_SAFE_STEP = {"fraction": r"$\eta$ over the largest step allowed"}
_SOFT_STEP = {"fraction": r"$\eta\tau/(1-\gamma)$"}

NOTATION = {
    "dp.bellman-contraction": {
        "norm(bellman(mdp, Q1) - bellman(mdp, Q2))": r"$\|TQ_1 - TQ_2\|_\infty$",
        "mdp.gamma ** power * norm(Q1 - Q2)": r"$\gamma \|Q_1 - Q_2\|_\infty$",
    },
    "*pi-rate": {"start": r"$\pi_0$"},
    "*iteration-count": {
        "share": r"$\varepsilon / \|Q_0 - Q^*\|_\infty$",
        "sup(Q - best)": r"$\|Q_k - Q^*\|_\infty$",
        "share * sup(Q0 - best)": r"$\varepsilon$",
    },
    "lemma.performance-difference": {"other": r"$\pi'$"},
    "generative.perturbation": {"noise": r"$\zeta/\xi$"},
    "generative.q-learning-steps": {"elapsed": "$t/T$", "ratio": "$c_2/c_1$"},
    "offline.pessimistic-*": _SAMPLES,
    "offline.vi-lcb-iterates": _SAMPLES,
    "offline.vi-lcb-accuracy": _SAMPLES,
    "offline.pessimism": {"digits": r"$\log_{10} N$"},
    "pg.projected-ascent": _SAFE_STEP,
    "pg.projected-gap": _SAFE_STEP,
    "pg.projected-rate": _SAFE_STEP,
    "pg.softmax-ascent": {"fraction": r"$8\eta/(1-\gamma)^3$"},
    "pg.projected-complexity": {"coverage": "$C$"},
    "pg.soft-npg-*": _SOFT_STEP,
    "pg.soft-npg-complexity": {"reduction": "$K$"},
    "pg.mirror-descent": _SOFT_STEP,
    "pg.smoothness": {"other": r"$\pi'$"},
    "pg.npg-one-step": {"other": r"$\mu$"},
    "pg.npg-rate": {"gap": r"$V^*(\rho) - V^{(T)}(\rho)$", "bound": r"$(\log A/\eta + 1/(1-\gamma)^2)/T$"},
    "*npg-step-threshold": {
        "bits": r"$\log_2 A$",
        "delta": r"the best action's pay $\Delta$",
        "multiple": r"$\eta$ over its threshold",
        "bandit.gap(steps=T, eta=eta)": "$V^* - V^{(T)}$",
    },
    "robust.zero-radius": {"more": r"$\sigma' - \sigma$"},
    "errata.e1-*": _SAMPLES,
    "errata.e1-pessimistic-contraction": {
        "sup(first.Q - second.Q)": r"$\|\hat T_{pe} Q_1 - \hat T_{pe} Q_2\|_\infty$",
        "bound": r"$\gamma \|Q_1 - Q_2\|_\infty$",
    },
    "errata.e1-vi-lcb-iterates": {"run.Q": r"$\hat Q_\tau$", "limit": f"${_FIXED_POINT}$"},
    "errata.e1-vi-lcb-accuracy": {"sup(run.Q - limit)": rf"$\|\hat Q_\tau - {_FIXED_POINT}\|_\infty$"},
    "errata.e2-drvi-iterations": {
        "C": "$C_1$",
        "_drvi_loss(mdp, sigma, math.ceil(C * math.log(N * mdp.h)))": "the loss after $T$ backups",
        "1": r"$\varepsilon$",
    },
    "errata.e3-npg-lower": {
        "gap": "$V^* - V^{(T)}$",
        "bound": r"$\frac{\Delta}{(1-\gamma) A} \exp(-\eta \Delta T)$",
    },
    "errata.e3-npg-lower-peak": {
        "delta / ((1 - gamma) * A) * np.exp(-eta * delta * T)": r"the bound at $\Delta = 1/(\eta T)$",
        "1 / ((1 - gamma) * np.exp(1) * eta * T)": r"$1/((1-\gamma) e \eta T)$",
    },
    "errata.e4-npg-step-threshold": {"bound": r"$c/((1-\gamma)^2 T)$"},
    "errata.e5-softmax-convergence": {"evaluate(mdp, pi).V": "$V^{(t)}(s)$", "solve(mdp).V": "$V^*(s)$"},
    "errata.e5-npg-policy-step": {"moved": r"$\pi'(a|s)$ from (60)", "formula": "the printed formula"},
    "errata.e6-minimax-range": {
        "accuracy": r"$\varepsilon/h$",
        "_worst_myopic_loss(gamma)": "the worst loss with no samples",
        "accuracy / (1 - gamma)": r"$\varepsilon$",
    },
    "errata.e8-chain-no-reward": {
        "_share(mdp, lambda pairs: all((mdp.r[0][pair] == 0 for pair in pairs)))": "the chance of no reward",
        "formula": "$1 - 1/A^H$",
    },
    "errata.t1-pi-rate": {
        "errors[k - lag]": r"$\|Q_k - Q^*\|_\infty$",
        "mdp.gamma ** (k + extra) * errors[0]": r"$\gamma^k \|Q_0 - Q^*\|_\infty$",
    },
    "errata.t2-softmax-gradient": {
        "gradient": r"$\partial V^\pi(\rho) / \partial \theta(s,a)$",
        "formula": "the printed formula",
    },
    "errata.t3-npg-parameter-step": {
        "natural_gradient(mdp, pi, rho)": r"$F^\dagger \nabla_\theta V^\pi(\rho)$",
        "step": r"$A^\pi/(1-\gamma)$",
    },
    "errata.t6-step-schedules": {
        "elapsed": "$t/T$",
        "ratio": "$c_2/c_1$",
        "linear": "the rescaled-linear step",
        "least": "the lower end of (29a)",
    },
}


def notation_of(id: str) -> dict[str, str]:
    tables = (table for pattern, table in NOTATION.items() if fnmatchcase(id, pattern))
    return {code: symbol for table in tables for code, symbol in table.items()}
