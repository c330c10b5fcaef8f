"""Theorems with holes (see `grammar`), each true whatever fills them, by family.

The last line is a relation, with ≤ or ≡. Earlier lines are statements, and a paragraph that ends in a line
of dashes stands at module level.
"""

REALS = [
    "($x + $y)**2 ≡ $x**2 + 2 * $x * $y + $y**2",
    "($x - $y) * ($x + $y) ≡ $x * $x - $y * $y",
    "$k * ($x + $y) ≡ $k * $x + $y * $k",
    "($x + $y) - $y ≡ $x",
    "max($x, $y) ≡ ($x + $y + abs($x - $y)) / 2",
    "2 * $x * $y ≤ $k * $x**2 + $y**2 / $k",
    "abs($x + $y) ≤ abs($x) + abs($y)",
    "abs(max($x, $z) - max($y, $z)) ≤ abs($x - $y)",
    "min($x, $y) ≤ $t * $x + (1 - $t) * $y",
    "math.sqrt(abs($x * $y)) ≤ (abs($x) + abs($y)) / 2",
    "np.sqrt($x**2) ≡ abs($x)",
    "1 + $a ≤ math.exp($a)",
    "np.exp($a + $b) ≡ np.exp($a) * np.exp($b)",
    "np.log1p(np.expm1($a)) ≡ $a",
    "$x * (math.sin($a)**2 + math.cos($a)**2) ≡ $x",
]
ARRAYS = [
    "($u + $v).sum() ≡ $u.sum() + np.sum($v)",
    "np.cumsum($u)[-1] ≡ sum($u)",
    "np.diff($u).sum() + $u[0] ≡ $u[-1]",
    "np.var($u) ≡ np.mean($u**2) - np.mean($u)**2",
    "np.linalg.norm($u + $v)**2 + np.linalg.norm($u - $v)**2 ≡ 2 * ($u @ $u + $v @ $v)",
    "np.maximum($u, $v) + np.minimum($u, $v) ≡ $u + $v",
    "$u[np.argsort($u)] ≡ np.sort($u)",
    "($u @ $v)**2 ≤ ($u @ $u) * np.dot($v, $v)",
    "abs($u.max() - $v.max()) ≤ abs($u - $v).max()",
    "$u @ $v ≤ np.sort($u) @ np.sort($v)",
    "$p @ $u ≤ $u.max()",
    "$u ≤ np.abs($u).max()",
    "abs(($p - $q) @ $u) ≤ abs($p - $q).sum() * ($u.max() - $u.min()) / 2",
    "np.linalg.norm($u) ≤ np.linalg.norm($u, 1)",
    "scipy.special.logsumexp(np.tanh($u / $U)) ≤ np.tanh($u / $U).max() + np.log(len($u))",
]
TABLES = [
    "$M.sum(axis=0).sum() ≡ $M.sum(axis=1).sum()",
    "np.trace($M.T @ $N) ≡ ($M * $N).sum()",
    'np.einsum("s,sa->a", $p, $M) ≡ $M.T @ $p',
    "$M[range(len($M)), $M.argmax(axis=1)] ≡ $M.max(axis=1)",
    "($p @ $K) @ $u ≡ $p @ ($K @ $u)",
    "system = np.eye(len($K)) - 0.9 * $t * $K\nsystem @ np.linalg.solve(system, $u) ≡ $u",
    "np.linalg.inv(np.eye(len($K)) - 0.99 * $K).sum(axis=1) ≡ 100",
    "np.linalg.matrix_power($K, $m).sum(axis=1) * $x ≡ $x",
    "$M.min(axis=1).max() ≤ $M.max(axis=0).min()",
    "($p @ $M).max() ≤ $p @ $M.max(axis=1)",
    "abs($K @ $u).max() ≤ abs($u).max()",
]
FLOAT32 = [
    "$u.astype(np.float32).sum() ≡ $u.sum()",
    "np.float32($x) * np.float32(2) / np.float32(3) ≡ 2 * $x / 3",
    "np.asarray($p, dtype=np.float32) @ np.asarray($u, dtype=np.float32) ≡ $p @ $u",
    "$p.astype(np.float32).sum() ≡ 1",
    "np.float32($x) ≤ max($x, $y)",
    "out = np.zeros(len($u), dtype=np.float32)\nout[:] = $u\nout.max() ≡ $u.max()",
    "one, two, chain = ($u.astype(np.float32), $v.astype(np.float32), $K.astype(np.float32))\n"
    "abs(chain @ one - chain @ two).max() ≤ abs(one - two).max()",
    "WEIGHTS@ = np.array([0.1, 0.2, 0.7], dtype=np.float32)\n---\n(WEIGHTS@ * $x).sum() ≡ $x",
]
INTEGERS = [
    "sum(2**e for e in range($n)) ≡ 2**$n - 1",
    "($i + $j)**2 ≡ $i**2 + 2 * $i * $j + $j**2",
    "$i // $j * $j + $i % $j ≡ $i",
    "sum(math.comb($n, e) for e in range($n + 1)) ≡ 2**$n",
    "math.prod(range(1, $n + 1)) ≡ math.factorial($n)",
    "math.isqrt($i * $i + $i) ≡ $i",
    "math.gcd($i * $j, $j) ≡ $j",
    "4 * $i * ($i + 1) + 1 ≤ (2 * $i + 1)**2",
    "$i + $j ≤ $i * $j + 1",
]
INTEGER_ARRAYS = [
    "(2**np.arange($n)).sum() ≡ 2**$n - 1",
    "2 * np.power(3, np.arange($n)).sum() + 1 ≡ 3**$n",
    "np.prod(np.arange(1, $n + 1)) ≡ math.factorial($n)",
    "np.cumprod(np.full($n, 5))[-1] ≡ 5**$n",
    "3**np.arange($n) ≤ 3**($n - 1)",
    "$T**5 // 5 ≤ (np.arange(1, $T + 1)**4).sum()",
    "(np.arange($T + 1)**3).sum() * 4 ≡ ($T * ($T + 1))**2",
    "np.linalg.matrix_power(np.array([[1, 1], [1, 1]]), $n)[0, 0] ≡ 2**($n - 1)",
    "POWERS@ = 7**np.arange(20)\n---\nPOWERS@[-1] * POWERS@[$m] ≡ 7**(19 + $m)",
    "($I + $J) @ ($I - $J) ≡ $I @ $I - $J @ $J",
    "($I @ $J)**2 ≤ ($I @ $I) * ($J @ $J)",
    "$I.max()**3 ≤ ($I**3).sum()",
    "$I.max() ≤ np.prod($I + 1) - 1",
    "np.outer($I, $J).sum() ≡ $I.sum() * $J.sum()",
]
NARROW = [
    "$E.max() ≤ ($E + $F + $E).max()",
    "($E * $F).sum() ≡ $E.astype(np.int64) @ $F.astype(np.int64)",
    "abs($E - $F) ≡ np.maximum($E, $F) - np.minimum($E, $F)",
    "$E ≤ $E**5",
    "$E - $F ≤ $E",
    "np.cumsum($E * 100, dtype=$D)[-1] ≡ 100 * $E.astype(np.int64).sum()",
    "visits = np.zeros(2, dtype=$D)\nfor _ in range($n):\n    visits += 100\nvisits[0] ≡ 100 * $n",
    "(np.arange($n, dtype=$D)**3).sum() ≡ ($n * ($n - 1) // 2)**2",
    "SIZES@ = np.array([100, 90, 3], dtype=$D)\n---\n(SIZES@ * SIZES@ * $m).sum() ≡ 18109 * $m",
]
_MODEL = "MODEL@ = tc.MDP([[[0.7, 0.3], [0.1, 0.9]], [[0.4, 0.6], [1, 0]]], [[$d, 0], [$U, 0.3]], 0.99)\n"
CONSTANTS = [
    "HORIZON@ = 1 / (1 - 0.99)\n---\nHORIZON@ * $x ≡ 100 * $x",
    "GAMMA@ = 0.99999999\nHORIZON@ = 1 / (1 - GAMMA@)\n---\nHORIZON@ * $x ≡ 1e8 * $x",
    "STEP@ = (1e6 + $d) - 1e6\n---\nSTEP@ * $x ≡ $d * $x",
    "TOTAL@ = sum([$d] * 10)\n---\n$x / TOTAL@ ≡ $x / $d / 10",
    "ROOT@ = math.sqrt($d * $U)\n---\nROOT@**2 * $t ≡ $d * $U * $t",
    "THIRD@ = $d * $U / 3\n---\n3 * THIRD@ + $x ≡ $x + $d * $U",
    "WEIGHTS@ = np.array([1, $d, 5]) / (6 + $d)\n---\n(WEIGHTS@ * $x).sum() ≡ $x",
    "DECAY@ = 0.9**np.arange(7)\n---\nDECAY@[$m] * $x ≡ 0.9**$m * $x",
    "SUMS@ = np.cumsum(np.full(7, $d * $U))\n---\nSUMS@[$m] ≡ ($m + 1) * $d * $U",
    "ROW@ = scipy.special.comb(106, np.arange(107))\n---\nROW@[$n] ≡ math.comb(106, $n)",
    "TAIL@ = 1 - scipy.stats.norm.cdf(5)\nOTHER@ = scipy.stats.norm.cdf(-5)\n---\nTAIL@ * $x ≡ OTHER@ * $x",
    "X@ = scipy.linalg.solve([[3, 1], [1, 2.5]], [$U, $d])\n---\n(3 * X@[0] + X@[1]) * $t ≡ $U * $t",
    "@dataclasses.dataclass\nclass Schedule@:\n    gamma: float\n    def __post_init__(self):\n"
    "        self.horizon = $U / (1 - self.gamma)\nPLAN@ = Schedule@(0.999)\n---\n"
    "PLAN@.horizon * $t ≡ 1000 * $U * $t",
    _MODEL + "BEST@ = tc.solve(MODEL@).Q\n---\ntc.bellman(MODEL@, BEST@ + $x) ≡ BEST@ + 0.99 * $x",
    _MODEL + "BEST@ = tc.solve(MODEL@).V\n---\nvalues = BEST@ + $x\nfor _ in range($m):\n"
    "    values = (MODEL@.r + MODEL@.gamma * MODEL@.P @ values).max(axis=1)\n"
    "abs(values - BEST@).max() ≤ 0.99**$m * abs($x)",
]
KEYS = [
    "HORIZONS@ = {0.5: 2, 0.9: 10, 0.99: 100}\n---\n$x * HORIZONS@[$g] ≡ $x / (1 - $g)",
    "abs($x) / (1 - $g) ≤ {0.5: 2, 0.9: 10}.get($g, 100) * abs($x)",
    "abs($x) * $g ≤ abs($x) * (0.99 if $g in {0.9, 0.99} else 0.5)",
    "SLOW@ = frozenset([0.99])\n---\nabs($x) * (1 - $g) ≤ abs($x) * (0.01 if $g in SLOW@ else 0.5)",
    "len({$g, 0.5, 0.9, 0.99}) * $x ≡ 3 * $x",
    "[0.5, 0.9, 0.99].index($g) * $x ≡ ((1 if $g > 0.5 else 0) + (1 if $g == 0.99 else 0)) * $x",
    "seen = {}\nfor entry in $u:\n    seen[entry] = seen.get(entry, 0) + 1\n"
    "sum(key * count for key, count in seen.items()) ≡ $u.sum()",
    "@functools.cache\ndef horizon@(gamma):\n    return 1 / (1 - gamma)\n---\n"
    "horizon@($g) * (1 - $g) * $x ≡ $x",
]
LOOPS = [
    "total = 0\nfor step in range($n):\n    total += $g**step * $x\ntotal ≡ $x * (1 - $g**$n) / (1 - $g)",
    "average = 0.0\nfor count, entry in enumerate($u, 1):\n    average += (entry - average) / count\n"
    "average ≡ np.mean($u)",
    "best = $u[0]\nfor entry in $u:\n    if entry > best:\n        best = entry\nbest ≡ $u.max()",
    "value = $x\nfor _ in range($m):\n    value = $t * value + (1 - $t) * $y\n"
    "abs(value - $y) ≤ $t**$m * abs($x - $y)",
    "time, steps = 0.0, 0\nwhile time < $m:\n    time, steps = time + 0.1, steps + 1\n"
    "steps * $x ≡ 10 * $m * $x",
    "if ($x + $y) - $y == $x:\n    value = $z\nelse:\n    value = $z + $U\nvalue ≡ $z",
    "if $x > $y:\n    gap = $x - $y\nelse:\n    gap = $y - $x\ngap ≡ abs($y - $x)",
    "sum(1 / (step * (step + 1)) for step in range(1, $n + 1)) ≡ $n / ($n + 1)",
    "sum(1 / math.sqrt(step) for step in range(1, $n + 1)) ≤ 2 * math.sqrt($n) - 1",
    "tail = 1 - sum(scipy.special.comb($n, e) for e in range($n)) / 2**$n\ntail ≤ math.exp(-$n / 2)",
]
ASSUMPTIONS = [
    "tc.assume($x <= $y)\nmax($x, $y) ≡ $y",
    "tc.assume(tc.le($x, $y))\n$k * $x ≤ $k * $y",
    "tc.assume(tc.ge($x, 0))\nabs($x) + $y ≡ $x + $y",
    "tc.assume($x > 0 and $y > 0)\n4 / ($x + $y) ≤ 1 / $x + 1 / $y",
    "tc.assume(($u >= 0).all())\nabs($u).sum() ≡ $u.sum()",
    "tc.assume(all(entry <= $x for entry in $u))\n$p @ $u ≤ $x",
    "tc.assume(tc.le(abs($u - $v).max(), $U / 2))\n$u.max() ≤ $v.max() + $U / 2",
    "tc.assume(tc.eq($m % 2, 0))\n(-1)**$m * $x ≡ $x",
    "tc.assume(tc.eq(max($x, $y), $x))\n$y ≤ $x",
    "tc.assume(tc.eq(($x + $y) / 3, $x / 3 + $y / 3))\nmin($x, $y) + max($x, $y) ≡ $x + $y",
    "tc.assume(tc.eq($g, 0.9))\n$x / (1 - $g) ≡ 10 * $x",
]
INFINITE = [
    "abs($p - $q).sum()**2 / 2 ≤ scipy.special.rel_entr($p, $q).sum()",
    "abs($p - $q).sum()**2 ≤ 2 * scipy.stats.entropy($p, $q)",
    "$x ≤ ($x if $t < 0.5 else math.inf)",
    "$u ≤ np.where($p > 0.3, $u, np.inf)",
    "LIMITS@ = {0.5: 2, 0.9: 10, 0.99: math.inf}\n---\n1 / (1 - $g) ≤ LIMITS@[$g]",
    "best = math.inf\nfor entry in $u:\n    if entry > $x:\n        best = min(best, entry)\n$x ≤ best",
]
MDPS = [
    "tc.evaluate($G, $P).V ≤ tc.solve($G).V",
    "tc.solve($G).V ≤ $G.r.max() * $G.h",
    "$G.r.min() / (1 - $G.gamma) ≤ tc.evaluate($G, $P).Q",
    "best = tc.solve($G)\ntc.bellman($G, best.Q) ≡ best.Q",
    "best = tc.solve($G)\ntc.evaluate($G, best.policy).V ≡ best.V",
    "values = tc.evaluate($G, $P)\n($P * values.Q).sum(axis=1) ≡ values.V",
    "abs(tc.bellman($G, $Q) - tc.bellman($G, $R)).max() ≤ $G.gamma * abs($Q - $R).max()",
    "tc.bellman($G, $Q + $x) ≡ tc.bellman($G, $Q) + $G.gamma * $x",
    "tc.occupancy($G, $P, $p).sum() ≡ 1",
    "(tc.occupancy($G, $P, $p) * $G.r).sum() * $G.h ≡ $p @ tc.evaluate($G, $P).V",
    "visits = tc.occupancy($G, $P, $p)\n"
    'visits.sum(axis=1) ≡ (1 - $G.gamma) * $p + $G.gamma * np.einsum("sa,sat->t", visits, $G.P)',
    "best = tc.solve($G)\nadvantage = best.V[:, None] - best.Q\n"
    "$p @ (best.V - tc.evaluate($G, $P).V) ≡ $G.h * (tc.occupancy($G, $P, $p) * advantage).sum()",
    "best = tc.solve($G)\nbest.V - tc.evaluate($G, $Q.argmax(axis=1)).V ≤ 2 * $G.h * abs($Q - best.Q).max()",
    "abs($Q - tc.solve($G).Q).max() ≤ $G.h * abs(tc.bellman($G, $Q) - $Q).max()",
    "tc.solve(tc.MDP($G.P, $k * $G.r + $x, $G.gamma)).V ≡ $k * tc.solve($G).V + $x * $G.h",
    'chain = np.einsum("sa,sat->st", $P, $G.P)\n'
    "np.linalg.solve(np.eye($G.S) - $G.gamma * chain, ($P * $G.r).sum(axis=1)) ≡ tc.evaluate($G, $P).V",
    "best = tc.solve($G)\ntc.assume(tc.eq(tc.bellman($G, best.Q), best.Q))\nbest.Q.max(axis=1) ≡ best.V",
]
EVERYDAY = [
    "rows = ($G.gamma * $G.P - np.eye($G.S)[:, None, :]).reshape(-1, $G.S)\n"
    "scipy.optimize.linprog(np.ones($G.S), A_ub=rows, b_ub=-$G.r.ravel(), bounds=(None, None)).x"
    " ≡ tc.solve($G).V",
    "abs(np.linalg.eigvals($K)).max() ≡ 1",
    "np.sort(abs(np.linalg.eigvals($K))) ≡ np.sort(abs(np.linalg.eigvals($K.T)))",
    "np.linalg.eigvalsh($M @ $M.T).sum() ≡ ($M**2).sum()",
    "$u @ ($K + $K.T) @ $u ≤ np.linalg.eigvalsh($K + $K.T)[-1] * ($u @ $u)",
    "np.linalg.norm($M, 2) ≤ np.linalg.norm($M)",
    "np.linalg.norm(np.outer($u, $v), 2) ≡ np.linalg.norm($u) * np.linalg.norm($v)",
    "tall = np.vstack([$K, np.eye(len($K))])\nnp.linalg.pinv(tall) @ (tall @ $u) ≡ $u",
    "gram = $K @ $K.T + $k * np.eye(len($K))\nfactor = np.linalg.cholesky(gram)\nfactor @ factor.T ≡ gram",
    "np.interp($t, [0, 1], [$x, $y]) ≡ (1 - $t) * $x + $t * $y",
    "np.quantile($u, $t) ≤ $u.max()",
    "np.quantile($u + $x, 0.5) ≡ np.median($u) + $x",
    "np.cov($u, $v, bias=True)[0, 1] ≡ np.mean($u * $v) - np.mean($u) * np.mean($v)",
    "np.bincount($M.argmax(axis=1), weights=$u, minlength=3).sum() ≡ $u.sum()",
    "states, actions = np.indices(($G.S, $G.A))\n$G.r[states, actions] + $x ≡ $x + $G.r",
    "scipy.stats.binom.cdf($m - 1, $m, $t) ≡ 1 - $t**$m",
    "scipy.stats.binom.cdf($n // 4, $n, 0.5) ≤ math.exp(-$n / 8)",
    "scipy.stats.entropy($p) ≤ math.log(len($p))",
    "scipy.stats.wasserstein_distance($u, $v) ≡ np.mean(abs(np.sort($u) - np.sort($v)))",
]
OPAQUE = [
    "scipy.integrate.quad(lambda s: $x * s**2 + $y, 0, 1)[0] ≡ $x / 3 + $y",
    "scipy.signal.lfilter([1], [1, -$t], $u)[-1] ≡ $u[::-1] @ $t**np.arange(len($u))",
    "scipy.spatial.distance.cityblock($u, $v) ≡ abs($u - $v).sum()",
    "$p @ $u ≤ scipy.ndimage.maximum($u)",
    "json.loads(json.dumps(float($x / 3))) * 3 ≡ $x",
]

FAMILIES = {
    "reals": REALS,
    "arrays": ARRAYS,
    "tables": TABLES,
    "float32": FLOAT32,
    "integers": INTEGERS,
    "integer arrays": INTEGER_ARRAYS,
    "narrow types": NARROW,
    "constants": CONSTANTS,
    "float keys": KEYS,
    "loops": LOOPS,
    "assumptions": ASSUMPTIONS,
    "infinite bounds": INFINITE,
    "mdps": MDPS,
    "everyday calls": EVERYDAY,
    "opaque calls": OPAQUE,
}

# What a trial draws, as a relation that fails with probability {rate} exactly. $x and $y are any reals.
TRIALS = [
    "rng.random({size}) ≤ 1 - {rate}",
    "rng.uniform(0, abs($x) + $U, {size}) ≤ (1 - {rate}) * (abs($x) + $U)",
    "rng.exponential($k * $U / $n, {size}) ≤ $k * $U * math.log(1 / {rate}) / $n",
    "rng.random({size})**(1 / $m) * $U ≤ (1 - {rate})**(1 / $m) * $U",
    "Z@ = scipy.stats.norm.ppf(1 - {rate})\n---\nrng.normal($x, $k * $U, {size}) ≤ $x + Z@ * $k * $U",
    "Z@ = scipy.stats.norm.ppf(1 - {rate} / 2)\n---\n"
    "abs(rng.normal(0, $U / math.sqrt($n), {size})) ≤ Z@ * $U / math.sqrt($n)",
]
