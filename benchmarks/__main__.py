import argparse
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = {
    "everyday": ("check", "ask", "index", "explain", "start", "bulk"),
    "serving": ("throughput", "delay", "steady", "flood", "soak"),
    "research": ("neuralcx", "full_epoch", "mining", "streaming", "relnets", "commands"),
    "neighbours": ("million",),
    "quality": ("accuracy", "existence", "corrections"),
    "hints": ("hints",),
    "retake": ("retake",),
    "gpu": ("gpu",),
}
HOMES = {name: module for module, names in BENCHMARKS.items() for name in names}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=sys.modules["benchmarks"].__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(HOMES)}; all by default")
parser.add_argument("--data", type=Path, required=True, help="the development data, with photos-full-size/")
options = parser.parse_args()
if unknown := set(options.names) - HOMES.keys():
    parser.error(f"there is no benchmark {unknown.pop()}")
if len(options.names) != 1:
    # One process each, so that peak memory belongs to one benchmark.
    for name in options.names or HOMES:
        subprocess.run([sys.executable, "-m", "benchmarks", "--data", options.data, name], check=True)
else:
    (name,) = options.names
    if HOMES[name] not in ("quality", "hints"):
        os.environ["ASKANCE_NO_CACHE"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        getattr(import_module(f"benchmarks.{HOMES[name]}"), name)(options.data.absolute(), Path(scratch))
