"""Everything that defines a model but its weights. It is stored in the model file."""

from typing import Annotated

from pydantic import Field

from scanseg.inputs import Preparation
from scanseg.models.msta3d import Msta3dConfig
from scanseg.models.seeded import SeededConfig
from scanseg.models.unet import UNetConfig
from scanseg.settings import Settings


class Ranking(Settings):
    """The defaults are the papers' protocol."""

    candidates: int = Field(100, ge=1)
    more_points_than: int = Field(100, ge=0)
    duplicate_iou: float | None = Field(None, gt=0, le=1)  # a query that overlaps a better one by more is dropped
    min_score: float = Field(0.3, ge=0, le=1)  # the default of `segment`


class ModelConfig(Settings):
    classes: tuple[str, ...] = ()  # a recipe leaves them to the data set
    preparation: Preparation = Preparation()
    backbone: UNetConfig = UNetConfig()
    decoder: Annotated[Msta3dConfig | SeededConfig, Field(discriminator="kind")] = Msta3dConfig()
    ranking: Ranking = Ranking()
