"""``klaster analyze`` as a whole process, from the file to the report, beside 0.1.0."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import overlapping_groups, race, time_and_peak
from benchmarks.wide import released_source

MOST_SLOWDOWN = 1.5


def run(huge_rows=10_000_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        released = {"PYTHONPATH": str(released_source(folder))}
        small, large = table_file(folder, 350, 5), table_file(folder, 100_000, 10)
        for work, call in {
            "analyze 350 x 5": partial(analyze, small),
            "analyze 350 x 5, first run ever": partial(_first, small),
            "analyze 100,000 x 10": partial(analyze, large),
        }.items():
            call(**released)  # compiles
            race(work, call, {"klaster 0.1.0": partial(call, **released)}, 1 / MOST_SLOWDOWN)
    time_and_peak(f"kl.analyze {huge_rows:,} x 10, with its labels", _in_memory, huge_rows)


def table_file(folder, n_rows, n_columns):
    path = folder / f"{n_rows}x{n_columns}.csv"
    table = pd.DataFrame(overlapping_groups(n_rows, n_columns)).add_prefix("v")
    table.to_csv(path, index=False, float_format="%.6f")
    return path


def analyze(path, **environment):
    """Run the command in a process of its own, and return its peak memory in GB."""
    command = [sys.executable, "-m", "klaster", "analyze", path, "--out", path.with_suffix("")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return usage.ru_maxrss * 1024 / 1e9


def _first(path, **environment):
    """Run with nothing compiled, and without the page's script, which 0.1.0 keeps by its code."""
    if source := environment.get("PYTHONPATH"):
        for script in Path(source).rglob("__pycache__/vega-*.js"):
            script.unlink()
    with tempfile.TemporaryDirectory() as empty:
        analyze(path, NUMBA_CACHE_DIR=empty, **environment)


def _in_memory(n_rows):
    import klaster as kl

    return kl.analyze(overlapping_groups(n_rows, 10)).labels
