"""Transition CSVs and offline logs, as people save them."""

import numpy as np
import pytest

from theorycheck.errors import InputError
from theorycheck.mdp.logs import load_log
from theorycheck.mdp.model import MDP
from theorycheck.mdp.storage import load_mdp, read_model

HEADER = "idstatefrom,idaction,idstateto,probability,reward"
ROWS = ["0,0,0,1,0.5", "0,1,0,0.25,-1250.5", "0,1,1,0.75,2", "1,0,1,0.875,10000", "1,0,0,0.125,0"]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
MODEL = MDP(
    [[[1, 0], [0.25, 0.75]], [[0.125, 0.875], [1, 0]]],
    [[0.5, -311.125], [8750, 0]],
    0.9,
    [[True, True], [True, False]],
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def file(tmp_path):
    def write(text, name="model.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


def relabelled(states, actions):
    cells = [row.split(",") for row in ROWS]
    rows = [",".join([states[int(s)], actions[int(a)], states[int(t)], p, r]) for s, a, t, p, r in cells]
    return "\n".join([HEADER, *rows])


HABITS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "decimal commas": SEMICOLONS,
    "thousands and decimal commas": SEMICOLONS.replace("10000", "10.000").replace("1250,", "1.250,"),
    "thousands": CLEAN.replace("10000", '"10,000"').replace("-1250.5", '"−1,250.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "other headings": CLEAN.replace(HEADER, " State ,ACTION,Next State,Prob,Reward"),
    "short headings": CLEAN.replace(HEADER, "s,a,s',p,r"),
    "units": CLEAN.replace(HEADER, "State (s),Action (a),Next state (s'),Probability (p),Reward ($)"),
    "formulas": CLEAN.replace(HEADER, """s,a,s',"P(s'|s,a)","R(s,a,s')\""""),
    "a gloss beside its column": "\n".join([HEADER + ",state (name)", *(row + ",x" for row in ROWS)]),
    "ids from numpy.savetxt": relabelled([f"{9:.18e}", "10"], "01").replace("\n10,", f"\n{10:.18e},"),
    "commented header": "# " + CLEAN,
    "title": 'A "model, of sorts\n\n' + CLEAN,
    "blank rows and comments": CLEAN.replace("\n1,0,1", "\n\n,,,,\n# second state\n1,0,1") + "\n\n",
    "index column": "\n".join(["," + HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "trailing separators": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "row order": "\n".join([HEADER, *reversed(ROWS)]),
    "column order": "\n".join(",".join(reversed(row.split(","))) for row in [HEADER, *ROWS]),
    "repeated header": "\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "ids from 1": relabelled("12", "12"),
    "ids as floats": relabelled(["0.0", "1.0"], ["0.000000e+00", "1.000000e+00"]),
    "names": relabelled(["low", "NA"], ["wait", "act"]),
    "fractions": CLEAN.replace("0.25", "1/4").replace("0.75", "3 / 4").replace("0.125", "⅛"),
    "percentages": CLEAN.replace("0.25", "25%").replace("0.75", "75 %"),
    "repeated successor": CLEAN.replace("0,1,1,0.75,2", "0,1,1,0.5,1\n0,1,1,0.25,4"),
    "one outcome": "\n".join([HEADER + ",idoutcome", *(row + ",0" for row in ROWS)]),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_gives_the_clean_model(file, habit):
    assert load_mdp(file(HABITS[habit]), gamma=0.9) == MODEL


FAULTS = {
    "empty": ("", "the file is empty"),
    "header only": (HEADER, "no rows below the header"),
    "no header": ("\n".join(ROWS), "line 1: no header"),
    "missing column": (CLEAN.replace("reward", "cost"), "line 1: the header has no reward column"),
    "two columns": (CLEAN.replace("reward", "reward,r"), "'reward' and 'r' each name"),
    "sum": ("Title\n" + CLEAN.replace("0.75", "0.85"), "line 4: state 0, action 1: .* sum to 1.1,"),
    "one decimal": (HEADER + "\n0,0,0,0.3,0" * 3, "sum to 0.9,"),
    "repeated row": (CLEAN + ROWS[0], "state 0, action 0: .* sum to 2,"),
    "negative": (CLEAN.replace("0.25", "-0.25"), "line 3: state 0, action 1: the probability -0.25"),
    "NaN": (CLEAN.replace("10000", "nan"), "line 5: state 1, action 0: the reward is nan"),
    "text": (CLEAN.replace("0.75", "most"), "line 4: the probability 'most' is not a number"),
    "cut in a row": (CLEAN[:-4], "line 6: the reward is empty"),
    "cut between rows": ("\n".join([HEADER, *ROWS[:3]]), "line 4: .* state 1, which has no transitions"),
    "bare decimal comma": (CLEAN.replace("0.75", "0,75"), "line 4: there are more fields"),
    "two bare decimal commas": (CLEAN.replace("0.25,-1250.5", "0,25,-1250,5"), "line 3: there are more"),
    "open quote": (CLEAN.replace("0,1,1", '"0,1,1'), "line 4: a quote is never closed"),
    "ambiguous mark": (
        HEADER.replace(",", ";") + "\n0;0;0;1;1.250",
        "line 2: the reward '1.250' is ambiguous",
    ),
    "two spellings": (relabelled(["low", "high"], "01") + "\nLOW,0,low,1,0", "line 7: .* also spelt 'low'"),
    "several models": (HEADER + ",idoutcome\n0,0,0,1,0,0\n0,0,0,1,0,1", "several models"),
    "later format": (HEADER + ",format\n0,0,0,1,0,2", "format 2"),
    "Latin-1": (CLEAN.encode() + b"caf\xe9,0,0,1,0", "line 7: this is not UTF-8"),
    "too large": (HEADER + "".join(f"\n{s},{s},{s},1,0" for s in range(10_001)), "the limit is"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(file, fault):
    text, message = FAULTS[fault]
    with pytest.raises(InputError, match=rf"model\.csv: .*{message}"):
        load_mdp(file(text), gamma=0.9)


def test_rounded_probabilities_are_rescaled_with_a_warning(file):
    rows = "".join(f"\n{s},0,{t},0.33,{3 * t}" for s in range(3) for t in range(3))
    with pytest.warns(UserWarning, match="3 state-action pairs missed 1 by up to 0.01"):
        mdp = load_mdp(file(HEADER + rows), gamma=0.5)
    np.testing.assert_allclose(mdp.P, 1 / 3, rtol=1e-15)
    np.testing.assert_allclose(mdp.r, 3, rtol=1e-15)


def test_numbered_names_go_by_number_and_others_by_first_row(file):
    def states(*names):
        return read_model(file(HEADER + "".join(f"\n{s},go,{names[-1]},1,0" for s in names)), 0.5).states

    assert states("s10", "s2", "s1") == ("s1", "s2", "s10")
    assert states("10", "-2", "-1") == ("-2", "-1", "10")
    assert states("new", "worn", "broken") == ("new", "worn", "broken")


def test_gaps_in_ids_are_noted(file):
    assert "state ids have gaps" in read_model(file(relabelled("05", "01")), 0.9).notes[0]


EPISODIC = """state,action,next_state,probability,reward,terminated
start,walk,start,0.5,0,False
start,walk,goal,0.5,1,True
start,gamble,start,0.5,0,False
start,gamble,start,0.5,0,True
start,rest,start,1,0,False
"""


def test_only_a_row_that_terminates_may_leave_its_next_state_blank(file):
    blank = EPISODIC.replace("start,0.5,0,True", ",0.5,0,True")
    assert read_model(file(blank), 0.5).mdp == read_model(file(EPISODIC), 0.5).mdp
    only_ends = "state,action,next_state,probability,reward,terminated\nhome,go,,1,5,1\n"
    assert read_model(file(only_ends), 0.5).mdp.P[:, 0].tolist() == [[0, 1], [0, 1]]
    with pytest.raises(InputError, match="line 6: the next state is empty"):
        read_model(file(EPISODIC.replace("rest,start", "rest,")), 0.5)


def test_terminated_transitions_go_to_a_last_sink(file):
    model = read_model(file(EPISODIC), 0.5)
    assert (model.states[:2], model.sink) == (("start", "goal"), 2)
    assert model.mdp.P[0].tolist() == [[0.5, 0, 0.5], [0.5, 0, 0.5], [1, 0, 0]]
    assert model.terminal.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        (",terminated,truncated", ["walk,goal,1,0", "walk,start,0,1", "rest,start,0,1"]),
        (",terminals,timeouts", ["walk,,TRUE,", "walk,start,,TRUE", "rest,start,,"]),
        (",done,timeout", ["walk,goal,1,0", "walk,start,1,1", "rest,start,1,1"]),
        ("", ["walk,goal", "walk,start", "rest,start"]),
    ],
)
def test_a_log_tells_termination_from_a_timeout(file, flags, rows):
    log = file(f"state,action,next_state{flags}" + "".join(f"\nstart,{row}" for row in rows), "log.csv")
    counts = load_log(log, read_model(file(EPISODIC), 0.5))
    assert counts[0].tolist() == [[1, 0, 1], [0, 0, 0], [1, 0, 0]]
    assert counts.sum() == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s,a,s',done\nstart,gamble,start,1", "line 2: done may mean"),
        ("s,a,s',terminal\nstart,rest,start,1", "line 2: .* never terminates"),
        ("s,a,s',terminal\nstart,rest,start,maybe", "'maybe' is not true or false"),
        ("s,a,s'\nstart,rest,start\nstart,run,start", "line 3: the action 'run' is not among"),
        ("s,a,s'\nstart,walk,", "line 2: the next state is empty"),
        ("s,a,s',count\nstart,rest,start,-1", "the count -1 is not a whole number"),
    ],
)
def test_a_doubtful_log_is_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        load_log(file(text, "log.csv"), read_model(file(EPISODIC), 0.5))


def test_a_log_is_counted_against_a_plain_model(file):
    log = file("t,state,action,reward,next_state,count\n0,1,0,2.5,0,7\n1,0,1,0,1,1\n2,1,0,0,0,2", "log.csv")
    assert load_log(log, MODEL).tolist() == [[[0, 0], [0, 1]], [[9, 0], [0, 0]]]
    with pytest.raises(InputError, match="state 1 does not offer action 1"):
        load_log(file("s,a,s'\n1,1,0", "log.csv"), MODEL)
    with pytest.raises(InputError, match="not terminal in the model"):
        load_log(file("s,a,s',terminal\n0,1,1,1", "log.csv"), MODEL)
