"""A cluster and tables for the tests on Dask."""

import logging

import numpy as np
import pandas as pd
from distributed import LocalCluster

MEASURES = ["a", "b", "c"]
QUICK = {"draws": 19}


def two_workers(folder):
    """Start two worker processes on loopback, with the least memory that the manual asks for."""
    return LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        memory_limit="700MB",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=folder,
        env={"KLASTER_THREADS": "1"},
        silence_logs=logging.CRITICAL,
    )


def sorted_groups(n_rows, seed=0, apart=8.0):
    """Return three groups, one after another, with a name, a running number and a category."""
    rng = np.random.default_rng(seed)
    group = np.sort(rng.choice(3, n_rows, p=[0.5, 0.3, 0.2]))
    values = rng.normal(size=(n_rows, 3)) + apart * np.eye(3)[group]
    return pd.DataFrame(values * [1, 10, 100], columns=MEASURES).assign(
        name=[f"r{row}" for row in range(n_rows)],
        counter=np.arange(n_rows) + 5000,
        kind=np.array(["north", "south", "west"])[group],
    )


def write_files(table, folder, cuts, suffix="parquet", **options):
    """Write the rows between the cuts as numbered files."""
    folder.mkdir(exist_ok=True)
    for number, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(table)], strict=True)):
        write = getattr(table.iloc[start:stop], "to_parquet" if suffix == "parquet" else "to_csv")
        write(folder / f"part{number}.{suffix}", index=False, **options)
    return folder
