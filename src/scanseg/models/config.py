"""Everything that defines a model but its weights. It is stored in the model file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from scanseg.inputs import Preparation
from scanseg.models.maft import MaftConfig
from scanseg.models.msta3d import Msta3dConfig
from scanseg.models.pretraining import PretrainingConfig
from scanseg.models.res16unet import Res16UNetConfig
from scanseg.models.seeded import SeededConfig
from scanseg.models.spformer import SpformerConfig
from scanseg.models.unet import UNetConfig
from scanseg.settings import Settings

AnyDecoderConfig = Msta3dConfig | MaftConfig | SpformerConfig | SeededConfig | PretrainingConfig


class Ranking(Settings):
    """The defaults are the papers' protocol."""

    candidates: int = Field(100, ge=1)
    more_points_than: int = Field(100, ge=0)
    duplicate_iou: float | None = Field(None, gt=0, le=1)  # a query that overlaps a better one by more is dropped
    blends_duplicates: bool = False  # queries that found the same object average their masks and classes
    min_score: float = Field(0.3, ge=0, le=1)  # the default of `segment`


class ModelConfig(Settings):
    classes: tuple[str, ...] = ()  # a recipe leaves them to the data set
    labels_surfaces: bool = False  # it has learned wall, floor and ceiling; training sets this
    preparation: Preparation = Preparation()
    backbone: Annotated[UNetConfig | Res16UNetConfig, Field(discriminator="kind")] = UNetConfig()
    weighted_pooling: bool = False  # a superpoint's finest features are a learned softmax mean, not a plain one
    pools_inputs: bool = False  # a superpoint also sees its own sites' features, which a voxel mixes with others'
    decoder: Annotated[AnyDecoderConfig, Field(discriminator="kind")] = Msta3dConfig()
    ranking: Ranking = Ranking()

    @property
    def attends_to_voxel_levels(self) -> bool:
        return isinstance(self.decoder, MaftConfig) and self.decoder.voxel_levels

    @model_validator(mode="before")
    @classmethod
    def _usual_kinds(cls, values: Any) -> Any:
        for name, kind in ("backbone", "unet"), ("decoder", "msta3d"):
            if isinstance(values, dict) and isinstance(values.get(name), dict):
                values = values | {name: {"kind": kind} | values[name]}
        return values

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.attends_to_voxel_levels and not isinstance(self.backbone, Res16UNetConfig):
            raise ValueError('decoder.voxel_levels needs backbone.kind = "res16unet"')
        if len(set(self.classes)) < len(self.classes) or not all(
            name.strip() and name.isprintable() for name in self.classes
        ):
            raise ValueError("class names must be printable, and all different")
        return self
