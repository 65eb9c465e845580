"""Measuring time and memory, and printing each figure beside what it is compared with."""

import os
import platform
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import torch


def seconds(*jobs, repeats=7):
    """The median time of each job, after a warm-up. They take turns, so that a busy spell slows all alike."""
    times = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, its_times in zip(jobs, times):
            start = _now()
            job()
            its_times.append(_now() - start)
    medians = [statistics.median(its_times[1:]) for its_times in times]
    return medians if len(jobs) > 1 else medians[0]


def _now():
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


# A child inherits its parent's peak memory, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_python(*arguments, **variables):
    """The seconds and peak gigabytes of a new Python process."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, peak = map(float, done.stdout.split())
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def heading(title):
    print(f"\n{title}", flush=True)


def show(work, figure, comparison="", target=""):
    print(f"  {work:<46}{figure:>12}   {comparison:<42}{target and f'target: {target}'}".rstrip(), flush=True)


def milliseconds(duration):
    return f"{1000 * duration:,.1f} ms" if duration < 0.1 else f"{1000 * duration:,.0f} ms"


def describe_machine():
    card = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    print(f"{platform.system()}, {processor}, {torch.get_num_threads()} threads{card}; torch {torch.__version__}")
