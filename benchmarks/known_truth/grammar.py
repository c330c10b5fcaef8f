"""The expressions that fill a law's holes, and the ways in which people tuck them away.

A hole is ``$`` and a letter, and the letter gives its sort. Within one template the same hole is the same
value. ``$U`` is the claim's scale, ``$D`` its narrow integer type, and ``$d`` a short positive decimal.
"""

SORTS = {
    **dict.fromkeys("xyz", "real"),  # of the order of $U
    **dict.fromkeys("uvw", "vector"),  # [S], of the order of $U
    **dict.fromkeys("MN", "table"),  # [S, A], of the order of $U
    **dict.fromkeys("pq", "distribution"),  # [S]
    **dict.fromkeys("kl", "constant"),  # positive
    **dict.fromkeys("ab", "bounded"),  # from -3 to 3
    **dict.fromkeys("ij", "integer"),  # a positive Python integer, which may be huge
    **dict.fromkeys("IJ", "counts"),  # [S], 64-bit integers
    **dict.fromkeys("EF", "narrow"),  # [S], of type $D, from 0 to 100
    "t": "weight",  # from 0 to 1
    "g": "discount",  # one of a few floats
    "n": "length",  # from 1 to at most 100
    "m": "few",  # from 1 to 6
    "T": "long",  # from 1 to thousands
    "K": "chain",  # [S, S], stochastic
    "G": "model",
    "P": "policy",
    "Q": "q_table",  # [S, A], of the order of the values
    "R": "q_table",
}

# {sizes} ranges S, {low} is 0 or -$U, and {gamma} is one of GAMMAS.
INPUTS = {
    "real": ["spaces.reals({low}, $U)"],
    "vector": ['spaces.arrays("S", values=({low}, $U), S={sizes})'],
    "table": ['spaces.arrays("S", "A", values=({low}, $U), S={sizes}, A=(1, 3))'],
    "distribution": ['spaces.simplices("S", S={sizes})'],
    "bounded": ["spaces.reals(-3, 3)", "spaces.reals(0, 1e-4)", "spaces.reals(-1, 1)"],
    "integer": ["spaces.integers(1, 1000)", "spaces.integers(10**6, 10**12)"],
    "counts": [f'spaces.arrays("S", values=(0, 10**{e}), whole=True, S={{sizes}})' for e in (2, 6, 9)],
    "narrow": ['spaces.arrays("S", values=(0, 100), whole=True, S={sizes})'],
    "weight": ["spaces.reals(0, 1)", "spaces.reals(0.25, 0.75)"],
    "discount": ["spaces.choices(0.5, 0.9, 0.99)", "spaces.choices(0.9, 0.99)"],
    "length": ["spaces.integers(1, 30)", "spaces.integers(1, 70)", "spaces.integers(60, 100)"],
    "few": ["spaces.integers(1, 6)", "spaces.integers(2, 4)"],
    "long": ["spaces.integers(1, 3000)", "spaces.integers(1, 20_000)"],
    "chain": ['spaces.simplices("S", "S", S={sizes})'],
    "model": ["spaces.mdps(states={sizes}, actions=(1, 3), gamma={gamma}, rewards=({low}, $U))"],
    "policy": ["spaces.policies()"],
}
GAMMAS = ["(0, 0.9)", "(0.5, 0.99)", "(0.99, 0.9999)", "(0.9999, 0.999999)", "(0.9999999, 0.99999999)"]

PRODUCTIONS = {
    "real": [
        "$x + $y",
        "$x - $y",
        "$k * $x",
        "$x / $k",
        "abs($x)",
        "max($x, $y)",
        "min($x, $k * $U)",
        "$t * $x + (1 - $t) * $y",
        "$x * $y / $U",
        "$a * $U",
        "float($x)",
        "np.hypot($x, $y)",
        "math.sqrt(abs($x * $y))",
        "$x if $x > $y else $k * $y",
        "$u.sum()",
        "$u.max()",
        "np.mean($u)",
        "$u[0]",
        "$u[-1]",
        "$p @ $u",
        "np.linalg.norm($u)",
        "np.linalg.norm($u, np.inf)",
        "math.fsum($u)",
        "sorted($u)[len($u) // 2]",
        "$M.min()",
        "total = 0.0\nfor entry in $u:\n    total = $t * total + entry\nreturn total",
        "if $x < 0:\n    return -$k * $x\nif $x > $U / 2:\n    return $U / 2\nreturn $x",
        "value, left = $x, $m\nwhile left > 0:\n    value, left = (value + $y) / 2, left - 1\nreturn value",
    ],
    "vector": [
        "$u + $v",
        "$u - $x",
        "$k * $u",
        "np.abs($u)",
        "np.maximum($u, $v)",
        "np.clip($u, 0, $U / 2)",
        "np.where($u > $x, $u, $v)",
        "np.cumsum($u)",
        "np.sort($u)",
        "$u[::-1]",
        "np.roll($u, 1)",
        "$u - np.mean($u)",
        "$p * $u",
        "$K @ $u",
        "$M.max(axis=1)",
        "$M[:, 0]",
        "$u / np.arange(1, len($u) + 1)",
        "np.array([max(entry, $x) for entry in $u])",
        "out = np.zeros(len($u))\nfor s in range(len($u)):\n    out[s] = $u[s] + $t * out[s - 1]\nreturn out",
        "out = $u.copy()\nout[0] = $x\nout[out < 0] = 0\nreturn out",
    ],
    "table": [
        "$M + $N",
        "$k * $M",
        "$M - $u[:, None]",
        "$M - $M.max(axis=1, keepdims=True)",
        "np.minimum($M, $N)",
        "$K @ $M",
        "np.cumsum($M, axis=0)",
    ],
    "distribution": [
        "$t * $p + (1 - $t) * $q",
        "$p @ $K",
        "(abs($u) + $U) / (abs($u) + $U).sum()",
        "scipy.special.softmax(np.tanh($u / $U))",
        "$p[::-1]",
    ],
    "chain": ["$K @ $K", "$t * $K + (1 - $t) * np.eye(len($K))"],
    "bounded": ["$x / (abs($x) + $U)", "np.tanh($x / $U)", "$t * $a", "math.sin($a)", "($a - $b) / 2"],
    "weight": ["1 - $t", "$t**2", "$g", "$p[0]", "scipy.special.expit($a)", "1 / (1 + $k)", "1 / $m"],
    "integer": [
        "$i + $j",
        "$i * $j",
        "2**$n",
        "3**$n + $i",
        "math.factorial($m + 18)",
        "math.comb(2 * $n, $n)",
    ],
    "counts": ["$I + $J", "$I * $J", "$I**2", "np.cumsum($I)", "np.sort($I)", "$I // 3", "$I % 7 + $m"],
    "narrow": ["np.sort($E)", "np.maximum($E, $F)", "$E // 2", "$E[::-1]"],
    "q_table": ["$Q + $x", "np.maximum($Q, $R)", "($Q + $R) / 2"],
}
FINITE_PRODUCTIONS = {
    "real": ["($n - 10 * $d) * $U / 7", "$g * $U", "$x + $y", "$k * $x", "max($x, $y)", "$x * $t", "$x - $U"],
    "vector": ["$x * np.arange(1, 5)", "np.linspace(0, $x, 4)", "$u + $v", "np.cumsum($u)", "$t * $u"],
    "weight": ["1 / $n", "$g", "1 - $t"],
    "integer": ["$n", "2**$n", "$i + $j", "$i * $j"],
}

# Module-level text, then the expression that reads it. "@" becomes a number that keeps names apart.
CONSTANTS = [
    ("", "$d"),
    ("C@ = $d", "C@"),
    ("C@: float = $d", "C@"),
    ("C@ = np.float64($d)", "C@"),
    ("TABLE@ = np.array([[0.1, $d], [2.5, 0.7]])", "TABLE@[0, 1]"),
    ("STEPS@ = (0.3, $d, 7)", "STEPS@[1]"),
    ('CONFIG@ = {"rate": $d, "n": 3}', 'CONFIG@["rate"]'),
    ("class Settings@:\n    rate = $d", "Settings@.rate"),
    (
        "@dataclasses.dataclass\nclass Options@:\n    rate: float = 1.0\nOPTIONS@ = Options@($d)",
        "OPTIONS@.rate",
    ),
    ("BONUS@ = {0.5: 2, 0.9: $d, 0.99: 0.1}", "BONUS@[$g]"),
    ("", "($d if $g in {0.9, 0.99} else 3)"),
    ("C@ = $d / 3", "C@"),
    ("C@ = math.sqrt($d)", "C@"),
    ("GRID@ = np.linspace(0, $d, 8)", "GRID@[3]"),
]

# A helper with the parameters {parameters} and the indented {body}, then the call with {arguments}.
HELPERS = [
    ("def helper@({parameters}):\n{body}", "helper@({arguments})"),
    ("def helper@({parameters}, unused=0.1):\n{body}", "helper@({arguments})"),
    ("@functools.wraps(abs)\ndef helper@({parameters}):\n{body}", "helper@({arguments})"),
    ("def rule@(tag, {parameters}):\n{body}\nbound@ = functools.partial(rule@, 0)", "bound@({arguments})"),
    ('def rule@({parameters}):\n{body}\nRULES@ = {{"main": rule@}}', 'RULES@["main"]({arguments})'),
    (
        "def build@():\n    def inner({parameters}):\n{deep}\n    return inner\nbuilt@ = build@()",
        "built@({arguments})",
    ),
    ("class Rule@:\n    def apply(self, {parameters}):\n{deep}", "Rule@().apply({arguments})"),
    ("class Rule@:\n    @staticmethod\n    def apply({parameters}):\n{deep}", "Rule@.apply({arguments})"),
    ("class Rule@:\n    def __call__(self, {parameters}):\n{deep}\nRULE@ = Rule@()", "RULE@({arguments})"),
    (
        "class Base@:\n    def apply(self, {parameters}):\n{deep}\n"
        "class Derived@(Base@):\n    def apply(self, *values):\n        return super().apply(*values)",
        "Derived@().apply({arguments})",
    ),
    (
        "def rule@({parameters}):\n{body}\n"
        "@dataclasses.dataclass(frozen=True)\nclass Agent@:\n    rule: object\nAGENT@ = Agent@(rule@)",
        "AGENT@.rule({arguments})",
    ),
    (
        "@dataclasses.dataclass\nclass Record@:\n    values: list\n    @property\n    def result(self):\n"
        "        [{parameters}] = self.values\n{deep}",
        "Record@([{arguments}]).result",
    ),
]
