"""Collects the claims in a test file, one test for each claim and each variant, under the marker ``theory``.

This module loads in every pytest run of its environment, so it imports nothing heavy until a claim is found.
"""

import re
import sys
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from theorycheck.engine.claims import Claim, Variant
    from theorycheck.engine.run import Checker

_CHECKER: "pytest.StashKey[Checker]" = pytest.StashKey()
_SEEN: pytest.StashKey[set[int]] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("theorycheck")
    group.addoption("--theory-seed", type=int, default=0, help="seed for theorycheck claims")
    group.addoption(
        "--theory-profile", choices=["quick", "thorough"], default="quick", help="effort per claim"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "theory: a claim checked by theorycheck")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(
    collector: pytest.Collector, name: str, obj: object
) -> list["ClaimItem"] | None:
    """A claim, or a list of claims, becomes tests unless its name starts with an underscore."""
    if "theorycheck.engine.claims" not in sys.modules:
        return None
    from theorycheck.engine.loading import as_claims

    if not (claims := as_claims(name, obj)):
        return None
    seen, items = collector.stash.setdefault(_SEEN, set()), []
    for claim in claims:
        if id(claim) not in seen:
            seen.add(id(claim))
            for variant in (None, *claim.variants):
                title = claim.id if variant is None else f"{claim.id}[{re.sub(r'[][:]', '', variant.name)}]"
                items.append(ClaimItem.from_parent(collector, name=title, claim=claim, variant=variant))
    return items


class ClaimItem(pytest.Item):
    """One claim, or one broken variant of it."""

    def __init__(self, *, claim: "Claim", variant: "Variant | None", **options: Any) -> None:
        super().__init__(**options)
        self.claim, self.variant = claim, variant
        self.add_marker("theory")

    def runtest(self) -> None:
        import shlex

        from theorycheck.engine.run import Checker

        seed, profile = self.config.getoption("theory_seed"), self.config.getoption("theory_profile")
        checker = self.config.stash.setdefault(_CHECKER, Checker(None, None, seed, profile))
        result = (
            checker.alone(self.claim) if self.variant is None else checker.variant(self.claim, self.variant)
        )
        if not result.ok:
            rerun = shlex.join(
                ["pytest", self.nodeid, f"--theory-seed={seed}", f"--theory-profile={profile}"]
            )
            pytest.fail(f"{result}\nRerun: {rerun}", pytrace=False)

    def reportinfo(self) -> tuple[Any, int | None, str]:
        here = self.claim.code.co_filename == str(self.path)
        return self.path, self.claim.code.co_firstlineno - 1 if here else 0, self.name
