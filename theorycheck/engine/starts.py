"""The cases that a search starts from, drawn by Hypothesis."""

from concurrent.futures import ThreadPoolExecutor

from theorycheck.spaces.domain import Domain, Point


def generate(domain: Domain, count: int, seed: int) -> list[Point]:
    """Up to ``count`` cases from Hypothesis."""
    import hypothesis

    if not hypothesis.currently_in_test_context():
        return _draw(domain, count, seed)
    # Hypothesis refuses one @given inside another. It keeps track by thread, so a new thread starts afresh.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_draw, domain, count, seed).result()


def _draw(domain: Domain, count: int, seed: int) -> list[Point]:
    import hypothesis

    from theorycheck.spaces.drawing import points

    found: list[Point] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        backend="hypothesis",
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(points(domain, shrinkable=False))
    def collect(point: Point) -> None:
        found.append(point)

    collect()
    return found
