"""SSTNet's two heads, for pretraining a backbone: a class, and an offset to the object's centre."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from scanseg.models.contract import Decoded, Superpoints, Votes
from scanseg.models.transformer import widened
from scanseg.objects import SURFACES
from scanseg.settings import Settings
from scanseg.sparse.layers import batch_norm


class PretrainingConfig(Settings):
    kind: Literal["pretraining"] = "pretraining"


class _Head(nn.Module):
    def __init__(self, width: int, out_width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width)
        self.norm = nn.BatchNorm1d(width, 1e-4)
        self.out = nn.Linear(width, out_width)

    def forward(self, superpoints: Superpoints) -> Tensor:
        present = ~superpoints.padding
        rows = widened(self.out(batch_norm(self.norm, widened(self.hidden(superpoints.features[present]))).relu()))
        return rows.new_zeros(*present.shape, rows.shape[1]).index_put_((present,), rows)


class PretrainingHeads(nn.Module):
    def __init__(self, config: PretrainingConfig, in_widths: Sequence[int], class_count: int) -> None:
        super().__init__()
        self.classes, self.offsets = _Head(in_widths[0], class_count + len(SURFACES)), _Head(in_widths[0], 3)

    def forward(self, scales: Sequence[Superpoints], every_layer: bool = True) -> Decoded:
        return Decoded([], Votes(self.classes(scales[0]), offsets=self.offsets(scales[0])))
