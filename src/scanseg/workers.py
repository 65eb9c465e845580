"""Running one job a file on several processes."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
ITEMS_PER_WORKER = 8  # fewer do not repay a process's start


def map_in_processes(job: Callable[[Item], Outcome], items: Sequence[Item], workers: int | None) -> Iterator[Outcome]:
    """`map(job, items)`, in order. `workers` defaults to what the cores and the number of items warrant."""
    if workers is None:
        workers = min(os.cpu_count() or 1, len(items) // ITEMS_PER_WORKER)
    if workers <= 1:
        yield from map(job, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))
    try:
        yield from pool.map(job, items)
    finally:
        pool.shutdown(cancel_futures=True)
