"""The package's examples run, and its public functions explain their arguments."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import theorycheck as tc

ROOT = Path(tc.__file__).parent
IN_A_SENTENCE = {"le", "ge", "eq", "assume", "whp", "exactly"}  # their one or two arguments need no list


def examples():
    for file in sorted(ROOT.rglob("*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            name = ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
            # The module's own names are withheld: a reader's copy of the example would not have them.
            found = doctest.DocTestFinder().find(importlib.import_module(name), globs={})
            yield from (test for test in found if test.examples)


def public():
    """The exported functions, and the exported families with their methods, by name."""
    found = {}
    for prefix, module in (("", tc), ("spaces.", tc.spaces), ("audit.", tc.audit)):
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)) and name not in IN_A_SENTENCE:
                found[prefix + name] = value
    for name in tc.instances.__all__:
        value = found[f"instances.{name}"] = getattr(tc.instances, name)
        if inspect.isclass(value):
            for method, function in inspect.getmembers(value, inspect.isroutine):
                if not method.startswith("_"):
                    found[f"instances.{name}.{method}"] = function
    return found


def explained(docstring):
    """The names that head the entries under "Args:", or None if there is no such section."""
    section = re.search(r"^Args:\n((?: .*\n?)+)", docstring, re.MULTILINE)
    if section is None:
        return None
    heads = re.findall(r"^    \**(\w+(?:, \w+)*): \S", section[1], re.MULTILINE)
    return [name for head in heads for name in head.split(", ")]


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_the_example_runs(example):
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted and not outcome.failed, "".join(report)


def test_the_main_functions_have_an_example():
    shown = {example.name.rpartition(".")[2] for example in examples()}
    assert {"check", "solve", "evaluate", "q_learning", "vi_lcb", "npg", "dpo", "from_arrays"} <= shown


@pytest.mark.parametrize("name", public())
def test_every_argument_is_explained(name):
    value = public()[name]
    arguments = [argument for argument in inspect.signature(value).parameters if argument != "self"]
    docstring = inspect.getdoc(value) or ""
    entries = explained(docstring)
    if entries is None and name.count(".") == 2:  # a method may name its few arguments in a sentence
        assert [argument for argument in arguments if not re.search(rf"``{argument}\b", docstring)] == []
    else:
        assert sorted(entries or []) == sorted(arguments)
