"""Neighbours in a library of a million vectors, beside exact faiss. As a script, it searches one and reports."""

import json
import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pyarrow as pa

from askance.library.neighbours import unit
from askance.library.store import SCHEMA, Store
from benchmarks.timing import report, seconds

COUNT, QUERIES = 1_000_000, 50


def clustered_vectors(count, seed=1):
    """Unit vectors around overlapping scenes, with a spectrum that falls off as an encoder's does."""
    spectrum = (1 / np.sqrt(np.arange(4, 772))).astype(np.float32)
    scenes = np.random.default_rng(0).standard_normal((500, 768), np.float32)
    generator = np.random.default_rng(seed)
    for start in range(0, count, 50_000):
        size = min(50_000, count - start)
        yield unit(
            (scenes[generator.integers(500, size=size)] + generator.standard_normal((size, 768), np.float32)) * spectrum
        )


def fill(store, blocks):
    start = 0
    with store.writing():
        for vectors in blocks:
            names, zeros = [str(n) for n in range(start, start + len(vectors))], np.zeros(len(vectors), np.int64)
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 768)
            store.put(pa.table([names, names, zeros, zeros, names, [b""] * len(names), column], schema=SCHEMA))
            start += len(vectors)
        store.tidy()


def million(data, scratch):
    import faiss

    exact, queries = faiss.IndexFlatIP(768), next(clustered_vectors(QUERIES, seed=2))
    report("building a library of a million vectors", seconds(lambda: fill(Store(scratch), clustered_vectors(COUNT))))
    for vectors in clustered_vectors(COUNT):
        exact.add(vectors)
    peer = statistics.median(seconds(partial(exact.search, query[None], 24)) for query in queries[:5])
    taken, memory, found = json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.neighbours", scratch]))
    recall = np.mean(
        [
            len(set(ours) & set(true)) / 24
            for ours, true in zip(found, exact.search(queries, 24)[1].tolist(), strict=True)
        ]
    )
    report("24 neighbours among a million", taken, peer, memory, f"recall {recall:.3f}")


if __name__ == "__main__":
    import psutil

    library, times, rows = Store(sys.argv[1]), [], []
    for vector in next(clustered_vectors(QUERIES, seed=2)):
        started = time.perf_counter()
        rows.append([int(neighbour.path) for neighbour in library.nearest(vector, 24)])
        times.append(time.perf_counter() - started)
    print(json.dumps([statistics.median(times), psutil.Process().memory_info().rss / 2**30, rows]))
