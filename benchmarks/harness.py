"""Time klaster beside its peers in one run, and print the ratios."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

_REPEAT_SECONDS = 2.0


def overlapping_groups(n_rows, n_columns, n_groups=8, seed=0):
    """Return round groups of unit spread whose centres lie about 4 apart."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(scale=4 / np.sqrt(2 * n_columns), size=(n_groups, n_columns))
    values = rng.normal(size=(n_rows, n_columns))
    values += centres[rng.integers(n_groups, size=n_rows)]
    return values


def seconds(call, allowed=_REPEAT_SECONDS):
    """Return the best time of as many calls as fit in the seconds `allowed`, and at least one."""
    times = []
    while sum(times) < allowed:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def race(work, ours, peers, target):
    """Print klaster's time against the fastest of `peers`, a dict of calls or of known times."""
    ours()  # compiles
    our_time = seconds(ours)
    times = {name: seconds(peer) if callable(peer) else peer for name, peer in peers.items()}
    fastest = min(times, key=times.get)
    ratio = times[fastest] / our_time
    print(
        f"{work:<44} {our_time:8.4f} s  {fastest:<28} {times[fastest]:8.4f} s "
        f"{ratio:7.2f}x  target {target:.3g}x{'' if ratio >= target else '  SHORT'}"
    )


def time_and_peak(work, function, *arguments):
    """Print and return the time and peak memory (GB) of `function`, in a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        elapsed, peak = pool.submit(_measure, function, arguments).result()
    print(f"{work:<44} {elapsed:8.4f} s  peak memory {peak:.2f} GB")
    return elapsed, peak


def _measure(function, arguments):
    start = time.perf_counter()
    function(*arguments)
    elapsed = time.perf_counter() - start
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
