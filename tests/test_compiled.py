from threadpoolctl import threadpool_info, threadpool_limits

from scanseg.compiled import one_blas_thread


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]]


def test_overlapping_calls_give_numpy_its_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        assert blas_threads() == [1] * len(before)
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert blas_threads() == before
