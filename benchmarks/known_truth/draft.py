"""The source of one claim while it is being written: its inputs, module-level text and statements."""

import random
import re
from textwrap import indent

from grammar import CONSTANTS, FINITE_PRODUCTIONS, GAMMAS, HELPERS, INPUTS, PRODUCTIONS, SORTS

HOLE = re.compile(r"\$([A-Za-z])")
MODULES = ("dataclasses", "functools", "json", "math")


class Draft:
    """``finite`` keeps to single integers and choices; ``mild`` keeps scales and γ in a solver's reach."""

    def __init__(self, rng: random.Random, finite: bool = False, mild: bool = False) -> None:
        self.rng, self.finite = rng, finite
        self.exponent = rng.choice([0, rng.randint(-3, 3) if mild else rng.randint(-12, 12)])
        self.scale = f"1e{self.exponent}" if self.exponent else "1.0"
        self.narrow = "np." + rng.choice(["int8", "uint8", "int16", "uint16", "int32"])
        self.sizes = rng.choice(["(1, 3)", "(2, 3)", "(2, 4)"])
        self.gamma = rng.choice(GAMMAS[:2] if mild else GAMMAS)
        self.inputs: dict[str, str] = {}
        self.module: list[str] = []
        self.body: list[str] = []
        self.defaults: dict[str, str] = {}
        self.changes: dict[str, str] = {}
        self.enclosed: dict[str, str] = {}
        self._names = 0

    def fresh(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def local(self, stem: str, code: str) -> str:
        name = self.fresh(stem)
        self.body.append(f"{name} = {code}")
        return name

    def parameter(self, value: str, other: str) -> str:
        """A name for a number: a default, a keyword changed from ``other``, or an enclosing function's."""
        name = self.fresh("c")
        way = self.rng.choice(["default", "changed", "enclosed"])
        if way == "enclosed":
            self.enclosed[name] = value
        elif way == "changed":
            self.defaults[name], self.changes[name] = other, value
        else:
            self.defaults[name] = value
        return name

    def decimal(self) -> str:
        return self.rng.choice([str(self.rng.randint(1, 399) / 100), "0.1", "0.3", "2.0", "0.7"])

    def settle(self, template: str) -> str:
        """Fill what is not an expression: the scale, the narrow type, the decimal and the names' number."""
        text = re.sub(r"(?<=\w)@", self.fresh("_"), template)
        return text.replace("$U", self.scale).replace("$D", self.narrow).replace("$d", self.decimal())

    def fill(self, template: str, depth: int) -> str:
        """Fill the holes, set module-level text and statements in their places, and give the last line."""
        module, _, text = self.settle(template).rpartition("\n---\n")
        if module:
            self.module.append(module)
        terms = {}
        for letter in dict.fromkeys(HOLE.findall(text)):
            code = self.term(letter, depth)
            if code.isidentifier():
                terms[letter] = code
            elif text.count(f"${letter}") > 1 or len(code) > 30:
                terms[letter] = self.local(SORTS[letter], code)
            else:
                terms[letter] = f"({code})"
        *statements, last = HOLE.sub(lambda hole: terms[hole[1]], text).split("\n")
        self.body += statements
        return last

    def term(self, letter: str, depth: int) -> str:
        """An expression of the hole's sort, with at most ``depth`` levels of productions."""
        sort = SORTS[letter]
        if sort == "constant":
            if self.rng.random() < 0.3:
                return self.parameter(self.decimal(), "1.0")
            return self.fill("\n---\n".join(self.rng.choice(CONSTANTS)), 0)
        if self.finite and sort in FINITE_PRODUCTIONS:
            options = FINITE_PRODUCTIONS[sort]  # the first of each list leads straight to an input
            return self.apply(self.rng.choice(options) if depth > 0 else options[0], depth - 1)
        if depth > 0 and sort in PRODUCTIONS and self.rng.random() < 0.6:
            return self.apply(self.rng.choice(PRODUCTIONS[sort]), depth - 1)
        return self.leaf(letter)

    def leaf(self, letter: str) -> str:
        sort = SORTS[letter]
        if sort == "q_table":
            return f"{self.leaf('M' if letter == 'Q' else 'N')} * {self.leaf('G')}.h"
        name = {"G": "mdp", "P": "pi"}.get(letter, letter)
        if name not in self.inputs:
            low = self.rng.choice(["0", "-$U"])
            space = self.rng.choice(INPUTS[sort]).format(low=low, sizes=self.sizes, gamma=self.gamma)
            self.inputs[name] = self.settle(space)
        return f"{name}.astype({self.narrow})" if sort == "narrow" else name

    def apply(self, production: str, depth: int) -> str:
        """A production written in place, or moved into a helper."""
        if "\n" not in production and self.rng.random() < 0.75:
            return self.fill(production, depth)
        text = self.settle(production if "\n" in production else f"return {production}")
        letters = list(dict.fromkeys(HOLE.findall(text)))
        body = HOLE.sub(r"\1", text)
        helper = "\n---\n".join(self.rng.choice(HELPERS)).format(
            parameters=", ".join(letters),
            arguments=", ".join(f"${letter}" for letter in letters),
            body=indent(body, " " * 4),
            deep=indent(body, " " * 8),
        )
        return self.fill(helper, depth)

    def source(self, returned: str) -> str:
        """A module that defines ``claim``."""
        declared = [f"{name}={space}" for name, space in self.inputs.items()]
        if self.finite:
            declared.append("exhaustive=True")
        parameters = [*self.inputs, *(f"{name}={value}" for name, value in self.defaults.items())]
        body = indent("\n".join([*self.body, f"return {returned}"]), " " * 4)
        lemma = f"@tc.claim({', '.join(declared)})\ndef lemma({', '.join(parameters)}):\n{body}"
        claim = "lemma"
        if self.enclosed:
            lemma = f"def make({', '.join(self.enclosed)}):\n{indent(lemma, ' ' * 4)}\n    return lemma"
            claim = f"make({', '.join(self.enclosed.values())})"
        if self.changes:
            claim += f".changed({', '.join(f'{name}={value}' for name, value in self.changes.items())})"
        text = "\n\n".join([*self.module, lemma, f"claim = {claim}\n"])
        modules = [name for name in MODULES if f"{name}." in text] + sorted(
            set(re.findall(r"scipy\.\w+", text))
        )
        imports = "".join(f"import {name}\n" for name in modules)
        return (
            f"{imports}import numpy as np\nimport theorycheck as tc\nfrom theorycheck import spaces\n\n{text}"
        )
