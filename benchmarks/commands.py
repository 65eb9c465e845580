"""Whole processes, against the floor that any of them pays: importing torch and Numba."""

import shutil
import statistics
from pathlib import Path

import scanseg
from benchmarks.timing import heading, milliseconds, run_python, show


def measure(paths, scratch):
    heading("Commands")
    jobs = {"floor": ["-c", "import torch, numba"], "scanseg --help": ["-m", "scanseg", "--help"]}
    jobs |= {
        f"scanseg segment {path.name}": ["-m", "scanseg", "segment", path, "-o", scratch / "out"] for path in paths
    }
    times = {name: [] for name in jobs}
    for _ in range(6):  # in turns; the first is a warm-up
        for name, arguments in jobs.items():
            shutil.rmtree(scratch / "out", ignore_errors=True)
            times[name].append(run_python(*arguments)[0])
    floor, *durations = (statistics.median(its_times[1:]) for its_times in times.values())
    show('python -c "import torch, numba"', milliseconds(floor))
    for name, duration in zip(list(jobs)[1:], durations):
        show(name, milliseconds(duration), f"{duration / floor:.2f} of that", "0.3" if "help" in name else "2.2")
    _first_run(paths[0], scratch, durations[1])


def _first_run(path, scratch, warm):
    """From a copy beside which Numba cannot write, as in a read-only install. File modes would not stop root."""
    package = shutil.copytree(
        Path(scanseg.__file__).parent, scratch / "site/scanseg", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    variables = {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(scratch / "cache")}
    first, second = (run_python("-m", "scanseg", "segment", path, "-o", scratch / out, **variables)[0] for out in "ab")
    show("compiling, first run of a read-only install", f"{first - warm:.1f} s", f"second run {second:.1f} s", "30 s")
