"""What every data set offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from scanseg.objects import Labels
from scanseg.scan import Scan


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    scan: Scan
    labels: Labels | None  # None in an unlabelled split


class Dataset(ABC):
    """Named scans that are read one at a time."""

    classes: tuple[str, ...]
    names: list[str]
    splits: tuple[str, ...] = ()  # those that the set has scans in
    split: str | None = None  # None if the set is not split

    def __len__(self) -> int:
        return len(self.names)

    @abstractmethod
    def load(self, name: str) -> Example: ...
