"""A sweep's result as files."""

import csv
import dataclasses
import io
import json
import os
from pathlib import Path

from theorycheck.files import write_atomically
from theorycheck.report.plots import draw
from theorycheck.sweeps.jobs import FORMAT, SweepResult


def save_sweep(result: SweepResult, folder: str | os.PathLike[str]) -> list[Path]:
    """Write ``sweep.json``, ``sweep.csv``, ``curves.png`` and, for a grid, ``scaling.png``.

    Args:
        result: What `sweep` returned.
        folder: Where to write. It is made if need be.
    """
    files: dict[str, str | bytes] = {"sweep.json": _json(result), "sweep.csv": _csv(result)}
    for name, plot in zip(("curves.png", "scaling.png"), result.findings.plots, strict=False):
        image = io.BytesIO()
        draw(plot).savefig(image, format="png", dpi=150)
        files[name] = image.getvalue()
    for name, contents in files.items():
        write_atomically(Path(folder, name), contents)
    if "scaling.png" not in files:
        Path(folder, "scaling.png").unlink(missing_ok=True)  # an earlier sweep's
    return [Path(folder, name) for name in files]


def _json(result: SweepResult) -> str:
    findings = result.findings
    judged = {
        name: [{**dataclasses.asdict(part), "verdict": part.verdict} for part in getattr(findings, name)]
        for name in ("exponents", "comparisons")
    }
    head = {"format": FORMAT, "verdict": findings.verdict, "settings": result.settings, "rows": result.rows}
    return json.dumps({**head, **dataclasses.asdict(findings), **judged}, indent=1, ensure_ascii=False) + "\n"


def _csv(result: SweepResult) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(result.rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(result.rows)
    return text.getvalue()
