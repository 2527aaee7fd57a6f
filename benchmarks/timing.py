"""Clocks, memory and test photos for the benchmarks."""

import base64
import resource
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import psutil
from PIL import Image

ASKANCE = [sys.executable, "-m", "askance"]


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def own_peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def command(*arguments):
    """Seconds from start to exit, and peak memory in GB."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([str(part) for part in arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(process.stderr.read().decode())
    return time.perf_counter() - started, peak / 2**30


def report(job, ours, peer=None, memory=None, note=""):
    """`ours` and `peer` are seconds for the same work."""
    size = f"{memory:.2f} GB" if memory else ""
    against = f"peer {1000 * peer:9.1f} ms  {peer / ours:6.1f}×" if peer else ""
    print(f"{job:<52}{1000 * ours:9.1f} ms  {against:<27}{size:<9}{note}", flush=True)


def fresh_photos(data, folder, count, size=None):
    """Distinct JPEGs from the full-size photos. Enlarged ones get noise, to weigh as real ones do."""
    folder.mkdir(parents=True)
    originals, generator = sorted((data / "photos-full-size").iterdir()), np.random.default_rng(0)
    shift = len(list(folder.parent.iterdir()))  # differs from every folder made before it
    for n in range(count):
        image = Image.open(originals[n % len(originals)]).convert("RGB")
        image = image.crop((n // len(originals) * 30, shift, *image.size))
        if size:
            noise = generator.integers(-6, 7, (size[1], size[0], 1), np.int16)
            image = Image.fromarray((np.asarray(image.resize(size)) + noise).clip(0, 255).astype(np.uint8))
        image.save(folder / f"{n:04}.jpg", quality=90)
    return sorted(folder.iterdir())


def request_body(path, question):
    return {"image": base64.b64encode(path.read_bytes()).decode(), "question": question}


@contextmanager
def server(*options):
    """Yields a client of `askance serve --light` on loopback, with the process as `client.process`."""
    with psutil.Popen(
        [*ASKANCE, "serve", "--light", "--port", "0", *map(str, options)], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx.Client(base_url=url, timeout=120) as client:
                client.process = process
                client.get("/health")
                yield client
        finally:
            process.terminate()
