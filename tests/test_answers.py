"""Marking the answer to an exercise. The browser's tests put the same answers to the page."""

import math

import pytest

from theorycheck.report.answers import mark

LOGISTIC = 1 / (1 + math.exp(-2))  # 0.880797…

# The true answer, a verdict, and what deserves it.
_MARKS = [
    (1024, "right", "1024|1,024|1 024|1\u202f024|1'024|1024.0|1024.|4^5|4**5|4⁵|2¹⁰|2^{10}|1.024e3|１０２４"),
    (1024, "right", " 1024 |+1024|01024|4 × 256|4x256|4·4^4|2(512)|1024 episodes|= 1024|2048÷2|1.024E+3"),
    (1024, "wrong", "1023|1025|1024.01|1.024|1000|-1024|4^6|-4^5|0|2^2^5"),
    (1024, "rounded", "1e3|1.02e3"),
    (44, "right", "44|k = 44|ceil(ln(100)/ln(1/0.9))"),
    (44, "wrong", "43|43.7|43.9|45"),
    (12.5, "right", "12.5|12,5|12.50|25/2|1/0.08|1/0,08|12½|12 ½|12 1/2|C* = 12.5|1250%"),
    (12.5, "right", r"\frac{25}{2}|$C^* = \dfrac{1}{0.08}$|12\frac{1}{2}|5 \cdot \frac{5}{2}|Sqrt(156.25)"),
    (12.5, "wrong", r"\frac{2}{25}|25\frac{1}{2}|\frac{20+5}{1+1}+1"),
    (0.352, "right", r"35.2\%|35.2 percent|35.2 per cent|ε = 0.352"),
    (LOGISTIC, "right", r"\frac{1}{1+e^{-2}}|\approx 0.88|1/\left(1+\exp(-2)\right)"),
    (12.5, "wrong", "12.4|12.49|12.51|121/2"),
    (12.5, "rounded", "12|13"),
    (0.352, "right", "0.352|.352|0,352|35.2%|35,2 %|44/125|0.4^3 + 3*0.4^2*0.6|3.52e-1"),
    (0.352, "wrong", "35.2|352|0.353|0.648|1/3"),
    (0.352, "rounded", "0.35|35%|0.4"),
    (0.5, "right", "0.5|0,5|½|1/2|50%|2^-1|2⁻¹|10√(1/400)|10*sqrt(1/400)|√0.25|1 − ½"),
    (0.5, "wrong", "−0.5|-½|0.49|5|1|¼"),
    (LOGISTIC, "right", "0.88|0.881|0.8808|0.880797|88%|88.1%|≈0.88|1/(1+e^-2)|1/(1+exp(-2))|e²/(1+e²)"),
    (LOGISTIC, "wrong", "7/8|0.875|0.880|0.8807|0.89|22/25|0.12"),
    (LOGISTIC, "rounded", "0.9"),
    (0.5, "unread", "| |half|1/0|1/|(1|1 2|0.5 0.6|1j|9^9^9^9|sqrt(-1)|log(0)|1e999|exp|1//2|True|()"),
    (0.5, "unread", "(" * 300 + "0.5" + ")" * 300),
]
MARKS = [(typed, answer, verdict) for answer, verdict, texts in _MARKS for typed in texts.split("|")]


@pytest.mark.parametrize(("typed", "answer", "verdict"), MARKS, ids=lambda value: str(value)[:20])
def test_the_right_answer_is_accepted_in_any_ordinary_spelling_and_no_other(typed, answer, verdict):
    assert mark(typed, answer) == verdict
