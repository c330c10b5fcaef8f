"""Collects the claims in a test file, one test for each claim and each variant, under the marker ``theory``.

This module loads in every pytest run of its environment, so it imports nothing heavy until a claim is found.
"""

import inspect
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from theorycheck.engine.claims import Claim, Variant
    from theorycheck.engine.run import Checker

_CHECKER: "pytest.StashKey[Checker]" = pytest.StashKey()
_COLLECTED: "pytest.StashKey[dict[str, Claim]]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("theorycheck")
    group.addoption("--theory-seed", type=int, default=0, help="seed for theorycheck claims")
    group.addoption(
        "--theory-profile", choices=["quick", "thorough"], default="quick", help="effort per claim"
    )


class _PlainImports:
    """Finds our modules ahead of pytest, which would rewrite the assertions of a plugin's whole package.

    That adds half a second to a first run, as in CI, and to every run where pytest cannot store its copies.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path, target) if name.startswith("theorycheck.") else None


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    finder = _PlainImports()
    sys.meta_path.insert(0, finder)
    early_config.add_cleanup(lambda: sys.meta_path.remove(finder))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "theory: a claim checked by theorycheck")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(
    collector: pytest.Module | pytest.Class, name: str, obj: object
) -> list[pytest.Item] | None:
    """A claim, or a list of claims, becomes tests unless its name starts with an underscore."""
    if "theorycheck.engine.claims" not in sys.modules:
        return None
    import unittest

    from theorycheck.engine.loading import as_claims, claims_of_class

    if inspect.isclass(obj) and issubclass(obj, unittest.TestCase) and claims_of_class(obj):
        raise collector.CollectError(f"unittest cannot run the claims in {name}; make it a plain class")
    if not (claims := as_claims(name, obj)):
        return None
    collected, items = collector.stash.setdefault(_COLLECTED, {}), []
    for claim in claims:
        if claim in collected.values():
            continue
        title = _title(claim, collected)
        collected[title] = claim
        items += _collect(collector, title, _test(claim, collector, ()))
        if claim.variants:
            items += _collect(collector, title, _test(claim, collector, claim.variants))
    for item in items:
        item.extra_keyword_matches.add(name)
    return items


def _title(claim: "Claim", taken: "dict[str, Claim]") -> str:
    """The claim's id as a test's name: unique, and free of what pytest reads as part of an address."""
    title = plain = re.sub(r"[:\x00-\x1f]", "_", claim.id).replace("[", "(").replace("]", ")")
    copies = 1
    while title in taken:
        copies += 1
        title = f"{plain}-{copies}"
    return title


def _test(claim: "Claim", collector: pytest.Collector, variants: "Sequence[Variant]") -> Callable[..., None]:
    """An ordinary test function, so that pytest itself applies marks, fixtures and parameters."""

    def test(
        *instance: object,
        request: pytest.FixtureRequest,
        theory_variant: "Variant | None" = None,
        **keywords: Any,
    ) -> None:
        bound = claim.bound_to(*instance) if instance else claim
        _check(bound.changed(**keywords) if keywords else bound, theory_variant, request)

    marks = [*(claim.pytestmark or []), pytest.mark.theory.mark]
    names = ["self", "request"] if isinstance(collector, pytest.Class) else ["request"]
    for mark in (*marks, *collector.iter_markers()):
        if mark.name == "parametrize":
            given = mark.args[0] if mark.args else mark.kwargs["argnames"]
            given = given.replace(",", " ").split() if isinstance(given, str) else given
            names += [name for name in given if name in claim.parameters]
    if variants:
        ids = [variant.name for variant in variants]
        marks.append(pytest.mark.parametrize("theory_variant", variants, ids=ids).mark)
        names.append("theory_variant")
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in dict.fromkeys(names)])
    test.__name__ = claim.__name__
    vars(test).update(pytestmark=marks, __wrapped__=claim.function, __signature__=signature, __test__=True)
    return test


def _collect(
    collector: pytest.Module | pytest.Class, title: str, test: Callable[..., None]
) -> list[pytest.Item]:
    """pytest's own items for a test function, which it looks up by name while it makes them."""
    from unittest import mock

    with mock.patch.object(collector.obj, title, test, create=True):
        items = collector.ihook.pytest_pycollect_makeitem(collector=collector, name=title, obj=test)
    del vars(test)["__signature__"], vars(test)["__test__"]  # -k would match these names
    return items


def _check(claim: "Claim", variant: "Variant | None", request: pytest.FixtureRequest) -> None:
    from theorycheck.engine.run import Checker

    config = request.config
    seed, profile = config.getoption("theory_seed"), config.getoption("theory_profile")
    checker = config.stash.setdefault(_CHECKER, Checker(None, None, seed, profile))
    result = checker.alone(claim) if variant is None else checker.variant(claim, variant)
    if not result.ok:
        file = os.path.relpath(request.path, config.invocation_params.dir)
        address = f"{file}::{request.node.nodeid.partition('::')[2]}"
        rerun = shlex.join(["pytest", address, f"--theory-seed={seed}", f"--theory-profile={profile}"])
        pytest.fail(f"{result}\nRerun: {rerun}", pytrace=False)
