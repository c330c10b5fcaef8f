"""What a traced curve amounts to: its settings, its exponent, its plot, and what was shown in words."""

import math
from typing import Any

import numpy as np

from theorycheck.engine.certify import record
from theorycheck.engine.rates import Estimate, Plot, Series
from theorycheck.engine.sharpening.approach import NEARLY
from theorycheck.engine.sharpening.crossing import where_it_holds
from theorycheck.engine.sharpening.curve import AGREE, LEAST_SETTINGS, Curve
from theorycheck.engine.sharpening.guessing import Factor
from theorycheck.engine.sharpening.sharpened import Setting
from theorycheck.engine.sharpening.variable import Variable
from theorycheck.engine.sharpening.witnesses import DIGITS, limits_of
from theorycheck.exact.number import rational

_FITTED = 3  # the last settings, where lower-order terms matter least
_WIDEST = 0.5  # slopes that differ by more could belong to different powers
_DRAWN = 60
_SIMPLIFYING = 1500  # cases at each setting, or a quarter of what its search had


def findings(curve: Curve) -> dict[str, Any]:
    """The fields of a `Sharpened` that a run decides."""
    variable, formula = curve.seeker.variable, curve.formula
    searched = curve.seeker.cases
    settings = [_setting(curve, i, searched) for i in range(len(curve.settings))]
    holds, crossings = where_it_holds(curve)
    exponent, about_exponent = _exponent(curve, settings)
    if formula:
        proof = "With this factor on its larger side, the claim is proved for every size."
        sentences = [proof, *_sharpness(variable, settings)]
    else:
        sentences = [*_convergence(curve, settings), _no_formula(curve, settings), about_exponent]
    return {
        "settings": tuple(settings),
        "reason": " ".join(filter(None, sentences)),
        "formula": formula and formula.text(variable.name),
        "theorem": formula and curve.proofs[formula],
        "exponents": (exponent,) if exponent else (),
        "plots": _plots(curve, settings),
        "holds": holds,
        "crossings": tuple(crossings),
    }


def _setting(curve: Curve, i: int, searched: int) -> Setting:
    value, found, probe = curve.settings[i], curve.best[i], curve.seeker.probe
    bound = float(curve.formula.at(rational(value))) if curve.formula else None
    if found is None:
        return Setting(value=value)
    if not curve.formula:
        found = curve.seeker.readable(found, value, min(searched / len(curve.settings) / 4, _SIMPLIFYING))
    fields: dict[str, Any] = {"ratio": found.ratio}
    if curve.formula and (witness := curve.witnesses[curve.formula].get(i)):
        found, sharp = witness.found, "limit" if witness.limit else "attained"
        fields = {"ratio": bound, "sharp": sharp, "limit": limits_of(witness)}
    fields |= {"certified": found.certified, "converged": curve.has_converged(i), "bound": bound}
    return Setting(value=value, case=record(probe, found.point, found.replay), **fields)


def _at(variable: Variable, settings: list[Setting]) -> str:
    return f"{variable.symbol} = {', '.join(f'{setting.value:.10g}' for setting in settings)}"


def _sharpness(variable: Variable, settings: list[Setting]) -> list[str]:
    sentences = []
    if attained := [s for s in settings if s.sharp == "attained"]:
        sentences.append(f"A case attains it exactly at {_at(variable, attained)}.")
    if limits := [s for s in settings if s.sharp == "limit"]:
        sentences.append(
            f"At {_at(variable, limits)} a family of cases approaches it, with exact ratios that come to "
            f"agree with it in {DIGITS[-1]} digits."
        )
    if near := [s for s in settings if s.bound and not s.sharp]:
        gap = max(1 - s.ratio / s.bound for s in near if s.ratio and s.bound)
        percent = math.ceil(max(gap, 1e-6) * 1e6) / 1e4
        sentences.append(f"At {_at(variable, near)} a certified case is within {percent:g}% of it.")
    return [*sentences, f"It was not shown to be sharp at any other {variable.symbol}."]


def _convergence(curve: Curve, settings: list[Setting]) -> list[str]:
    variable, sentences = curve.seeker.variable, []
    empty = [s for s in settings if s.ratio is None]
    lost = [s for i, s in enumerate(settings) if curve.is_lost(i)]
    if infinite := [s for s in settings if s.ratio == math.inf]:
        why = "a case has a larger side of 0, and a smaller side above it"
        sentences.append(f"No factor will do at {_at(variable, infinite)}: {why}.")
    if lost:
        why = "the ratio grew until the larger side was lost in rounding"
        sentences.append(f"There may be no finite factor at {_at(variable, lost)}: {why}.")
    if empty:
        why = "within its budget, the search found no informative one that meets the assumptions exactly"
        sentences.append(f"There is no case at {_at(variable, empty)}: {why}.")
    if unsettled := [s for s in settings if not s.converged and s not in empty + lost]:
        sentences.append(
            f"The search has not converged at {_at(variable, unsettled)}, where the factor may be much "
            "larger than the ratio found. Give it more cases= or seconds=."
        )
    if not sentences:
        sentences.append(
            f"At each setting, independent searches agree to {AGREE:.0%} on the largest ratio. "
            "That is evidence, not proof: the factor may be larger."
        )
    if obstacles := [found.replay.reason for found in curve.best if found and not found.certified]:
        sentences.append(f"Some ratios are from floats alone: {obstacles[0]}.")
    return sentences


def _no_formula(curve: Curve, settings: list[Setting]) -> str:
    name = curve.seeker.variable.name
    if bounds := [guess for guess, result in curve.proofs.items() if result.every_size]:
        text = bounds[-1].text(name)
        return (
            f"No formula: {text} is proved as an upper bound for every size, but was not shown to be sharp."
        )
    if fitting := [guess for guess in curve.fitting if guess in curve.proofs]:
        result = curve.proofs[fitting[0]]
        if result.verdict == "proved":
            return (
                f"No formula: {fitting[0].text(name)} fits the ratios, but is proved only for {result.scope}."
            )
        return f"No formula: {fitting[0].text(name)} fits the ratios, but is only a guess. {result.reason}"
    if len(settings) < LEAST_SETTINGS:
        return f"No formula: that needs at least {LEAST_SETTINGS} settings."
    return "No formula was found."


def _exponent(curve: Curve, settings: list[Setting]) -> tuple[Estimate | None, str]:
    """The power of the variable's scale that the factor follows, and what it rests on or why there is none.

    A discount or an integer is followed as it grows. For a real input either end may be the one of interest.
    """
    variable, formula = curve.seeker.variable, curve.formula
    grows = variable.is_discount or variable.whole
    if formula and grows:
        power = _power(formula, variable)
        return Estimate(variable.scale_name, power, power, power), ""
    if curve.short:
        where = " and ".join(f"{value:.10g}" for value in curve.short)
        return (
            None,
            f"The ratios found fall well below it at {variable.symbol} = {where}, so no exponent is given.",
        )
    used = settings[-_FITTED:] if grows else settings
    if not all(s.converged for s in used):
        return None, "No exponent is given, as it could be wrong."
    points = [(variable.scale(s.value), s.bound or s.ratio or 0) for s in used]
    if len(points) < _FITTED or not all(x > 0 and 0 < y < math.inf for x, y in points):
        return None, f"No exponent: that needs {_FITTED} settings, with positive values and finite ratios."
    x, y = np.log(points).T
    slopes = np.diff(y) / np.diff(x)
    low, high = float(slopes.min()), float(slopes.max())
    if grows and (guess := _exact_guess(curve, settings)):
        power = _power(guess, variable)
        estimate = Estimate(variable.scale_name, power, min(low, power), max(high, power))
        return estimate, f"The exponent is that of {guess.text(variable.name)}, and no more certain."
    if high - low > _WIDEST:
        return None, f"No exponent: the slopes range from {low:.2f} to {high:.2f}, which is no power law."
    slope = float(np.clip(np.polyfit(x, y, 1)[0], low, high))
    measured = f"The exponent is the slope over {_at(variable, used)}, and may differ elsewhere."
    return Estimate(variable.scale_name, slope, low, high), measured


def _power(factor: Factor, variable: Variable) -> int:
    return factor.pole_at_one() if variable.is_discount else factor.degree()


def _exact_guess(curve: Curve, settings: list[Setting]) -> Factor | None:
    """The likeliest guess, if it gives every ratio. A slope at small sizes is bent by lower-order terms."""
    for guess in curve.fitting[:1]:
        if all(math.isclose(s.ratio or 0, guess.at(rational(s.value)), rel_tol=NEARLY) for s in settings):
            return guess
    return None


def _plots(curve: Curve, settings: list[Setting]) -> tuple[Plot, ...]:
    variable = curve.seeker.variable
    drawn = [s for s in settings if s.ratio is not None and s.ratio < math.inf]
    if not drawn:
        return ()
    series = []
    for converged, label in ((True, "largest ratio found"), (False, "not converged")):
        if own := [s for s in drawn if s.converged == converged]:
            series.append(Series(label, [variable.scale(s.value) for s in own], [s.ratio or 0 for s in own]))
    if formula := curve.formula:
        between = np.interp(
            np.linspace(0, len(drawn) - 1, _DRAWN), range(len(drawn)), [s.value for s in drawn]
        )
        values = [s.value for s in drawn] if variable.whole else between.tolist()
        bounds = [float(formula.at(rational(value))) for value in values]
        label = f"proved: {formula.text(variable.name)}"
        series.append(Series(label, [variable.scale(value) for value in values], bounds, style="line"))
    log_x, log_y = variable.scale(drawn[0].value) > 0, all(s.ratio for s in drawn)
    return (Plot("The best factor", variable.scale_name, "smaller side / larger side", series, log_x, log_y),)
