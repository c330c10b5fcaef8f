"""One attempt at a proof: from a claim to the fields of its result."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim
from theorycheck.engine.probe import Probe, blame
from theorycheck.engine.proof_check import Mismatch, check
from theorycheck.engine.relations import relations_of
from theorycheck.errors import NotExact
from theorycheck.prover.attempt import Reading, proved_readings
from theorycheck.prover.export import smtlib
from theorycheck.prover.scope import arguments, scope
from theorycheck.prover.terms import OutOfEffort, grant, session
from theorycheck.prover.tracing import Subject
from theorycheck.prover.writing.paragraphs import facts_alone, paragraphs
from theorycheck.spaces.domain import Point

_AFTER_A_PROOF = 3_000_000  # effort for checking and writing up, which a failed attempt never spends
_LIBRARY = ("theorycheck.algorithms", "theorycheck.instances", "theorycheck.oracles")


def proof_of(claim: Claim, effort: float, before_call: Callable[[Point], None]) -> dict[str, Any]:
    """The fields of a ``proved`` result, or else just a ``reason`` that says what stopped the prover."""
    probe = Probe(claim)
    probe.before_call = before_call
    with session(effort), np.errstate(all="ignore"):
        try:
            return _attempt(probe)
        except OutOfEffort:
            why = "no proof was found in the steps allowed"
        except Mismatch as error:
            why = f"a proof was found and thrown away, as {error}"
        except MemoryError:
            raise
        except (NotExact, Exception, SystemExit) as error:
            why = blame(error, claim, _obstacle(error))
    return {"reason": f"Not proved: {why}."}


def _attempt(probe: Probe) -> dict[str, Any]:
    claim = probe.claim
    subject = Subject(claim.__wrapped__, claim.domain, claim.code.co_filename, relations_of)
    readings = proved_readings(subject)
    unproved = list(dict.fromkeys(title for reading in readings for title in reading.unproved))
    titles = dict.fromkeys(part.title for reading in readings for part in reading.parts if not part.need)
    proved = [title for title in titles if title not in unproved]
    if unproved and not proved:
        return {"reason": f"Not proved: no proof of {unproved[0]} was found."}
    if not unproved:
        grant(_AFTER_A_PROOF)
    rng = np.random.default_rng(0)
    met = [check(probe, reading, rng, many=len(readings) > 1) for reading in readings]
    if not any(met):
        return {"reason": "Not proved: the prover found no case that meets the assumptions."}
    if unproved:
        return {"reason": f"Not proved: there is a proof of {', '.join(proved)}, but none of {unproved[0]}."}
    return _written(subject, readings)


def _written(subject: Subject, readings: list[Reading]) -> dict[str, Any]:
    reach = scope(subject, readings)
    derivations = [
        (title, argument.derivation) for title, argument in arguments(readings) if argument.derivation
    ]
    script = smtlib(derivations)
    try:
        written = paragraphs(readings)
    except MemoryError:
        raise
    except Exception:  # the proof stands, whether or not it can be set out
        written = facts_alone(readings)
    return {
        "verdict": "proved",
        "reason": "Proved from the claim's own code, and the proof was checked on concrete cases.",
        "scope": reach.text,
        "every_size": reach.every_size,
        "proof": {"paragraphs": written, "unused": reach.unused, "smtlib": script},
    }


def _obstacle(error: BaseException) -> str:
    """What stopped a trace. Inside one of our functions, it is that the function has no definition."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if str(frame.f_globals.get("__name__")).startswith(_LIBRARY) and "let" not in frame.f_locals:
            return f"the prover has no defining equation for {frame.f_code.co_qualname}"
        if "let" in frame.f_locals:
            break
    if not isinstance(error, NotExact):  # a keyword, or a form of a call, that is not on the list
        return "the prover does not read this"
    return str(error).replace("has no exact counterpart", "is not among the calls that the prover reads")
