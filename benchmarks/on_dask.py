"""40 million rows x 12 on two workers of 700 MB, beside dask-ml. KLASTER_BENCH_ROWS sets the rows.

The files and the workers' copies go to the temporary folder, which needs 500 bytes for each row.
"""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, KilledWorker

import klaster as kl
from benchmarks.harness import race, time_and_peak
from klaster import progress
from tests.on_dask import two_workers

COLUMNS = [f"x{number}" for number in range(1, 13)]
FILE_ROWS = 500_000
K = 8
ITERATIONS = 10


def run():
    n_rows = int(os.environ.get("KLASTER_BENCH_ROWS", 40_000_000))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start = write_files(folder / "rows", n_rows)
        with two_workers(folder / "workers") as cluster:
            address = cluster.scheduler_address
            whole_job(folder / "rows" / "0" / "0.parquet", folder, address)  # compiles
            times = []
            for share, files in ((4, "0"), (2, "[01]/*"), (1, "")):
                work = f"analyze and write, {n_rows // share:,} x 12: client"
                elapsed, peak = time_and_peak(
                    work, whole_job, folder / "rows" / files, folder, address
                )
                times.append(elapsed)
            print(f"Four times the rows take {times[-1] / times[0]:.1f} times as long (target 4).")
            print(f"The client's peak is {peak:.2f} GB (target under 1).")
        # Within this memory, dask-ml's workers would otherwise pause and never resume.
        never_pause = dask.config.set({"distributed.worker.memory.pause": False})
        with never_pause, two_workers(folder / "workers") as cluster:
            same_start(folder / "rows", start, cluster.scheduler_address, n_rows)


def write_files(folder, n_rows):
    """Write overlapping groups into four folders of equal size, and return some rows."""
    centres = np.random.default_rng(0).normal(scale=0.8, size=(K, len(COLUMNS)))
    for quarter in range(4):
        (folder / str(quarter)).mkdir(parents=True)
        for number, first in enumerate(range(0, n_rows // 4, FILE_ROWS)):
            rng, size = (
                np.random.default_rng([quarter, number]),
                min(FILE_ROWS, n_rows // 4 - first),
            )
            values = rng.normal(size=(size, len(COLUMNS))) + centres[rng.integers(K, size=size)]
            path = folder / str(quarter) / f"{number}.parquet"
            pd.DataFrame(values, columns=COLUMNS).to_parquet(path, use_dictionary=False)
    return values[:K].copy()


def whole_job(files, folder, address):
    analysis = kl.analyze(files, scheduler=address)
    analysis.save(folder / "report.html")
    analysis.save_rows(folder / "clusters.parquet")


def same_start(files, start, address, n_rows):
    """Time both from the files to the centres. klaster goes on to describe the clusters."""
    from dask_ml.cluster import KMeans

    class FittedError(Exception):
        pass

    def stop_when_fitted(stage, done):
        if stage == "Describing the clusters":
            raise FittedError

    def ours():
        kl.analyze(files, scheduler=address, centres=start, scale="none", max_iter=ITERATIONS)

    def ours_to_the_centres():
        with suppress(FittedError), progress.listening(stop_when_fitted):
            ours()

    def theirs(path):
        values = dd.read_parquet(path).to_dask_array(lengths=True)
        KMeans(K, init=start, max_iter=ITERATIONS, tol=0).fit(values)

    with Client(address) as client:
        client.restart()  # dask-ml gets workers that hold nothing of klaster's
        theirs(files / "0" / "0.parquet")  # compiles
        began = time.perf_counter()
        try:
            theirs(files)
        except KilledWorker:
            print("dask-ml's workers ran out of memory, so its time is only a lower bound.")
        peer = {"dask-ml": time.perf_counter() - began}
        client.restart()
    race(f"k-means, {n_rows:,} x 12, {ITERATIONS} iterations", ours_to_the_centres, peer, 2)
