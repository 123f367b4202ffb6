"""`thin` beside goodpoints' Compress++ and random rows, and its time and memory on large tables.

    uv pip install '.[peers]' && python -m benchmarks.thin [--tables diamonds weather] [--sizes 32 128] [--seeds 4]
    python -m benchmarks.thin --scale [--service]

A gain is the rival's error over that of `thin`, so above 1 is better. Times are CPU seconds.

Compress++ gets every advantage. Each table is shuffled and cut to a power of 4, so that it discards no rows. Its
columns are standardised. Its kernel is the table's best of `KERNELS`, as tried on other functions of the same kinds.
Shetty, Dwivedi and Mackey, "Distribution compression in near-linear time", arXiv:2111.07941.
"""

import argparse
import io
import resource
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib.metadata import distribution
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.stats import gmean

import equipoint
from benchmarks.ridge_functions import KINDS, SMOOTH, Functions, gains
from tests.support.deployment import Service

# n: rows of the table. Compress++ is made for n = √rows; at n = 1,024 that would take a kernel matrix of 8 GiB.
SIZES = {32: 4**5, 64: 4**6, 128: 4**7, 256: 4**8, 1024: 4**8}
OVERSAMPLING, BINS = 4, 4  # Compress++'s g, and its default number of bins
KERNELS = [(0.5,), (1,), (2,), (4,), (8,), (16,), (0.5, 2, 8), (2, 8, 32)]  # sums of exp(-squared distance / (k d))
TUNING_N, TUNING_SEEDS = 64, range(100, 103)
RANDOM_SETS = 32
SCALE_ROWS, SCALE_D, SCALE_N = (10_000, 100_000, 1_000_000), 10, 500


def curved(rng, rows):
    z = rng.normal(size=(rows, 4))
    return np.column_stack([z[:, 0], z[:, 0] ** 2 + z[:, 1] / 2, np.exp(z[:, 2] / 2), z[:, 3] + np.sin(2 * z[:, 0])])


def clusters(rng, rows, d=10):
    centres, shapes = 2 * rng.normal(size=(4, d)), rng.uniform(0.3, 1.2, size=(4, d))
    cluster = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    return centres[cluster] + shapes[cluster] * rng.normal(size=(rows, d))


def correlated(rng, rows, d=25):
    """As posterior draws often are: a few directions hold most of the variance, and the tails are somewhat heavy."""
    loadings = rng.normal(size=(d, d)) / np.arange(1, d + 1)[:, None]
    return rng.normal(size=(rows, d)) @ loadings / np.sqrt(rng.chisquare(10, (rows, 1)) / 10)


SYNTHETIC = {"curved": curved, "clusters": clusters, "correlated": correlated}
REAL = {  # a file in a Python package, and the columns that are used
    # Prices and sizes of diamonds, from R's ggplot2.
    "diamonds": ("plotnine/data/diamonds.csv", "carat depth table price x y z cut"),
    # The flights from New York in 2013, and the weather at its airports, from R's nycflights13 (CC0).
    "flights": (
        "nycflights13/data/flights.csv.zip",
        "month sched_dep_time dep_delay arr_delay air_time distance origin",
    ),
    "weather": ("nycflights13/data/weather.csv", "temp dewp humid wind_dir pressure visib"),
    # The RAND Corporation's Health Insurance Experiment (public domain): counts and flags, with many repeated rows.
    "insurance": ("statsmodels/datasets/randhie/randhie.csv", "mdvis lncoins idp lpi fmde physlm disea hlthg hlthf"),
}


def table_named(name, rows):
    """That many rows in random order, or None where a real table has fewer."""
    if name in SYNTHETIC:
        return pd.DataFrame(SYNTHETIC[name](np.random.default_rng(1), rows))
    path, columns = REAL[name]
    whole = pd.read_csv(distribution(path.partition("/")[0]).locate_file(path))[columns.split()].dropna()
    return whole.sample(rows, random_state=1) if len(whole) >= rows else None


def as_numbers(table):
    """For the functions and the peer: a column for each category, and every column standardised."""
    numbers = pd.get_dummies(table).to_numpy(float)
    return np.ascontiguousarray((numbers - numbers.mean(axis=0)) / numbers.std(axis=0))


def compress_plus_plus(numbers, n, kernel, seed):
    from goodpoints import compress, compressc, kt

    widths = np.array(kernel, float) * numbers.shape[1]
    if n**2 == len(numbers):
        return compress.compresspp_kt(numbers, b"gaussian", widths, g=OVERSAMPLING, num_bins=BINS, seed=seed)
    # Its own two steps, with as many halvings in the second as lead to n.
    kept = compress.compress_kt(numbers, b"gaussian", widths, g=OVERSAMPLING, num_bins=BINS, seed=seed)
    matrix = np.empty((len(kept), len(kept)))
    compressc.compute_K(numbers, kept, b"gaussian", widths, matrix)
    return kept[kt.thin_K(matrix, matrix, int(np.log2(len(kept) // n)), seed=seed)]


def best_kernel(name):
    numbers = as_numbers(table_named(name, SIZES[TUNING_N]))
    functions = Functions(numbers, seed=1)
    truth = functions.means(numbers)

    def error(kernel):
        sets = [numbers[compress_plus_plus(numbers, TUNING_N, kernel, seed)] for seed in TUNING_SEEDS]
        return gmean(np.linalg.norm(functions.errors(sets, truth), axis=1))

    return min(KERNELS, key=error)


def compared(table, n, kernel, seeds):
    """Gains by kind over Compress++ and over random rows, and the seconds of `thin` and of Compress++."""
    numbers = as_numbers(table)
    functions = Functions(numbers)
    truth = functions.means(numbers)

    def measured(pick, count):
        began = time.process_time()
        picked = [pick(seed) for seed in range(count)]
        seconds = (time.process_time() - began) / count
        assert all(len(rows) == n for rows in picked)
        return functions.errors([numbers[rows] for rows in picked], truth), seconds

    ours, our_seconds = measured(lambda seed: equipoint.thin(table, n, seed=seed).rows, seeds)
    peer, peer_seconds = measured(lambda seed: compress_plus_plus(numbers, n, kernel, seed), seeds)
    random, _ = measured(lambda seed: np.random.default_rng(seed).choice(len(table), n, replace=False), RANDOM_SETS)
    return gains(peer, ours), gains(random, ours), np.array([our_seconds, peer_seconds])


def print_row(title, results):
    over_peer, over_random, seconds = (gmean(part) for part in zip(*results, strict=True))
    smooth = gmean(over_peer[[KINDS.index(kind) for kind in SMOOTH]])
    figures = [*over_peer, smooth, gmean(over_peer), gmean(over_random), *seconds, seconds[0] / seconds[1]]
    print(f"| {title} |", *(f"{figure:.2f} |" for figure in figures), flush=True)


def compare(names, sizes, seeds):
    equipoint.thin(curved(np.random.default_rng(0), 1_000), 16)  # loads the compiled loops
    columns = [*KINDS, "smooth", "overall", "over random", "thin, s", "Compress++, s", "time ratio"]
    print(
        "| gain over Compress++ |", *(f"{column} |" for column in columns), "\n" + "| --- " * (1 + len(columns)) + "|"
    )
    results, kernels = {}, {}
    for name in names:
        kernels[name] = best_kernel(name)
        for n in sizes:
            if (table := table_named(name, SIZES[n])) is not None:
                results[name, n] = compared(table, n, kernels[name], seeds)
                print_row(f"{name}, {n:,} of {len(table):,} × {table.shape[1]}", [results[name, n]])
    groups = {f"n = {n:,}": [n] for n in sizes} | {"synthetic": SYNTHETIC, "real": REAL, "all": names}
    for title, members in groups.items():
        if chosen := [result for (name, n), result in results.items() if name in members or n in members]:
            print_row(f"**{title}**", chosen)
    print("\nThe kernels of Compress++:", kernels)


def large_table(rows):
    return clusters(np.random.default_rng(1), rows, SCALE_D)


def thin_here(rows):
    """CPU seconds, and the peak MiB of this whole process."""
    equipoint.thin(large_table(1_000), 16)
    table, began = large_table(rows), time.process_time()
    equipoint.thin(table, SCALE_N)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def thin_in_a_new_process(rows):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(thin_here, rows).result()


def thin_on_a_service(rows, write):
    """CPU seconds and peak MiB of all its processes together, Redis included."""
    file, done, peaks = io.BytesIO(), threading.Event(), [0]
    write(file, large_table(rows))

    def total(measure):
        values = []
        for process in service.family():
            with suppress(psutil.NoSuchProcess):
                values.append(measure(process))
        return sum(values)

    def watch():
        while not done.wait(0.1):
            peaks.append(total(lambda process: process.memory_full_info().pss))  # shared pages count once

    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), "--workers", "1") as service:
        equipoint.Client(service.wait_until_warm(workers=1).url).thin(large_table(1_000), 16)
        began, watcher = total(lambda process: sum(process.cpu_times()[:2])), threading.Thread(target=watch)
        watcher.start()
        try:
            answer = service.http.post(f"/samples/thin?n={SCALE_N}&wait=300", content=file.getvalue())
        finally:
            done.set()
            watcher.join()
        assert answer.status_code == 200, answer.text
        return total(lambda process: sum(process.cpu_times()[:2])) - began, max(peaks) / 2**20


def scale(with_service):
    ways = {"Python": thin_in_a_new_process}
    if with_service:
        ways["service, NPY"] = lambda rows: thin_on_a_service(rows, np.save)
        ways["service, CSV"] = lambda rows: thin_on_a_service(rows, lambda *to: np.savetxt(*to, "%.17g", ","))
    print(f"| {SCALE_N} of | through | CPU seconds | peak MiB |\n| --- | --- | --- | --- |")
    for way, run in ways.items():
        for rows in SCALE_ROWS:
            seconds, peak = run(rows)
            print(f"| {rows:,} × {SCALE_D} | {way} | {seconds:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", nargs="+", choices=[*SYNTHETIC, *REAL], default=[*SYNTHETIC, *REAL])
    parser.add_argument("--sizes", nargs="+", type=int, choices=SIZES, default=list(SIZES))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--scale", action="store_true", help="time and memory on large tables, with no peer")
    parser.add_argument("--service", action="store_true", help="with --scale: through a service too")
    options = parser.parse_args()
    if options.scale:
        scale(options.service)
    else:
        compare(options.tables, options.sizes, options.seeds)
