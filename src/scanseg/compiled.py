"""How CPU kernels are compiled and spread over cores.

Kernels are serial and release the GIL, and a plain thread pool runs them. Unlike Numba's OpenMP layer this survives
a fork, and its threads sleep instead of spinning, so a busy machine slows them only by its share.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import torch
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def loose_kernel(function: Function) -> Function:
    """One that may reorder its sums and assume that nothing is NaN, as vector instructions need."""
    liberties = {"contract", "reassoc", "nnan", "nsz"}
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=liberties)(function))


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the object but not its threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="scanseg")


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's threads gain nothing on (N, 3) products, and spin for tens of milliseconds after each."""
    # A call that overlaps another must not restore that one's limit.
    limited = all(library.num_threads == 1 for library in _blas().lib_controllers)
    with contextlib.nullcontext() if limited else _blas().limit(limits=1):
        yield


def in_parallel(function: Callable[..., object], count: int, *arguments: object, grain: int = 1) -> None:
    """Call `function(start, stop, *arguments)` over ranges that cover 0..count, on torch's number of threads.

    Ranges start at multiples of `grain`. They shrink towards the end, so that the threads finish together.
    """
    threads = min(torch.get_num_threads(), -(-count // grain))
    if threads <= 1:
        function(0, count, *arguments)
        return
    ranges, start = [], 0
    while start < count:
        stop = min(count, start + grain * max(1, (count - start) // (2 * threads * grain)))
        ranges.append((start, stop))
        start = stop
    queue = iter(ranges)

    def work() -> None:
        for start, stop in queue:
            function(start, stop, *arguments)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
