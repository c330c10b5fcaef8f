"""Results as text."""

from theorycheck.engine.results import Result


def describe(result: Result) -> str:
    """One result in full, as plain text."""
    lines = [f"{result.id} {result.name}: {result.verdict} (expected {result.expected}), {result.seconds} s"]
    lines += [result.reason, f"tightness {result.tightness}, gap {result.gap} {result.kinds or ''}"]
    lines += [f"{part} {part.verdict}" for part in (*result.exponents, *result.comparisons)]
    return "\n".join([*lines, str(result.case or ""), *map(describe, result.variants)])
