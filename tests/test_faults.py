"""The planted faults of ``benchmarks/faults.py`` still fit the kernels."""

import ast
import runpy
from pathlib import Path

ROOT = Path(__file__).parent.parent
FAULTS = runpy.run_path(str(ROOT / "benchmarks" / "faults.py"))["faults"]()


def test_each_fault_changes_exactly_one_line():
    for fault in FAULTS:
        source = (ROOT / fault.file).read_text(encoding="utf-8")
        assert source.count(fault.old) == 1, fault.name
        assert fault.old != fault.new and "\n" not in fault.old + fault.new, fault.name
        ast.parse(source.replace(fault.old, fault.new))
        assert all((ROOT / suite).exists() for suite in fault.suites), fault.name


def test_every_algorithm_kernel_has_a_fault():
    kernels = {file.stem for file in (ROOT / "theorycheck" / "kernels").glob("*.py")}
    assert kernels - {Path(fault.file).stem for fault in FAULTS} == {"__init__", "jit", "moves"}
