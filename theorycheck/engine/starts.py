"""The cases that a search starts from, drawn by Hypothesis."""

from theorycheck.spaces.domain import Domain, Point


def generate(domain: Domain, count: int, seed: int) -> list[Point]:
    """Up to ``count`` cases from Hypothesis."""
    import hypothesis

    from theorycheck.spaces.drawing import points

    found: list[Point] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(points(domain))
    def collect(point: Point) -> None:
        found.append(point)

    collect()
    return found
