"""The error that bad input raises."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class ScanError(Exception):
    """A file, array or setting that scanseg cannot use. The message is one line that names the cause."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Start the message of any ScanError raised inside with `subject`, usually a path. None adds nothing."""
    try:
        yield
    except (ScanError, OSError) as error:
        if subject is None or str(error).startswith(f"{subject}: "):
            raise
        raise ScanError(f"{subject}: {getattr(error, 'strerror', None) or error}") from error


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote in a one-line message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:160]


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ScanError(f'this needs {module}: install the "{extra}" extra, with pip install ".[{extra}]"') from error
