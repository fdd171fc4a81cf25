"""``klaster analyze`` on wide tables, with its report, beside 0.1.0 and beside itself."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import race, seconds
from benchmarks.whole_run import analyze, table_file
from benchmarks.wide import released_source

MOST_GROWTH = 15  # in time, for ten times the columns
MOST_GIGABYTES = 1


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        released = partial(analyze, PYTHONPATH=str(released_source(folder)))
        for n_rows, n_columns, target in [(60, 5_000, 8), (50_000, 384, 3)]:
            released(table_file(folder, n_rows, 384))  # compiles
            path = table_file(folder, n_rows, n_columns)
            peer = {"klaster 0.1.0": partial(released, path)}
            race(f"analyze {n_rows:,} x {n_columns:,}", partial(analyze, path), peer, target)

        narrow, wide = (table_file(folder, 60, n_columns) for n_columns in (2_000, 20_000))
        peak = analyze(wide)
        times = [seconds(partial(analyze, path)) for path in (narrow, wide)]
        growth = times[1] / times[0]
        print(
            f"{'analyze 60 x 20,000':<44} {times[1]:8.4f} s  {growth:.1f}x the time of 60 x 2,000, "
            f"in {peak:.2f} GB  target {MOST_GROWTH}x, {MOST_GIGABYTES} GB"
            f"{'' if growth <= MOST_GROWTH and peak < MOST_GIGABYTES else '  SHORT'}"
        )
