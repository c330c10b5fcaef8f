"""A log with no model, as tables."""

from collections.abc import Mapping
from typing import Any

from theorycheck.report.sheets import Sheet, more_of
from theorycheck.report.wording import counted, number, sentence

_NEEDS_A_MODEL = (
    "These need the true model, given with --mdp: a policy's true value, the optimal value, the "
    "concentrability C*, and whether an estimate is below the truth."
)


def log_alone(log: Mapping[str, Any], rows: int = 12) -> list[Sheet]:
    """Its coverage, and the plans side by side in the states that it visits most."""
    size = f"{counted(len(log['states']), 'state')}, {counted(len(log['actions']), 'action')}"
    facts = [
        ("transitions", f"{log['transitions']:,}"),
        ("pairs visited", f"{log['visited_pairs']:,} of {log['pairs']:,}"),
        ("fewest visits to one of those", f"{log['least_visits']:,}"),
    ]
    shown = sorted(sorted(range(len(log["states"])), key=lambda s: -log["visits"][s])[:rows])
    plans = [log["plug_in"], *log["plans"]]
    header = ["state", "visits", "plug-in", *(f"VI-LCB, c_b = {plan['c_b']:g}" for plan in log["plans"])]
    table = [
        [log["states"][s], f"{log['visits'][s]:,}", *(_choice(plan, s) for plan in plans)] for s in shown
    ]
    caption = (
        f"Each plan's estimated value, and its action. VI-LCB's are lower bounds at δ = {log['delta']:g} for "
        "independent transitions and the published c_b = 144; a smaller c_b has no guarantee."
    )
    idle = [
        f"with c_b = {plan['c_b']:g} the log is too small: every value is the least possible"
        for plan in log["plans"]
        if not plan["informative"]
    ]
    return [
        Sheet(f"{log['name']}: {size}, γ = {log['gamma']}", (), facts),
        Sheet(caption, header, table, more_of(len(log["states"]) - rows, "state")),
        *(Sheet(sentence(note)) for note in [*idle, *log["notes"], _NEEDS_A_MODEL]),
    ]


def _choice(plan: Mapping[str, Any], s: int) -> str:
    action = plan["policy"][s]
    if action is not None and not plan["informative"]:
        action = "all tie"
    return f"{number(plan['values'][s], 5)} ({'no data' if action is None else action})"
