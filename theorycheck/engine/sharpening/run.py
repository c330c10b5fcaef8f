"""`sharpen`: from a claim to its best factor."""

from theorycheck.engine.claims import Claim
from theorycheck.engine.results import Result
from theorycheck.engine.run import Checker


def sharpen(claim: Claim, *, cases: int | None = None, seconds: float | None = None, seed: int = 0) -> Result:
    """Spend the whole budget on the largest lhs / rhs. Broken variants are not run.

    The best constant for the claim is at least its present one times the tightness.

    Args:
        claim: A function declared with `claim`.
        cases, seconds: The budget, as in `check`.
        seed: Fixes the random draws.

    Returns:
        A result with the largest ratio found as ``tightness``, and its case as ``tightest``.

    Example:
        x(1 − x) peaks at ¼, which is half of the bound claimed here.

        >>> import theorycheck as tc
        >>> @tc.claim(x=tc.spaces.reals(0, 1))
        ... def variance_of_a_coin(x):
        ...     return tc.le(x * (1 - x), 0.5)
        >>> round(tc.sharpen(variance_of_a_coin).tightness, 3)
        0.5
    """
    return Checker(cases, seconds, seed, "quick", sharpen=True).alone(claim)
