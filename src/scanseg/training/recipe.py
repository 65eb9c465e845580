"""Recipes: every setting of a training run, from a TOML file or an earlier run, and `key=value` changes."""

import difflib
import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from scanseg.errors import ScanError, naming
from scanseg.models.config import ModelConfig
from scanseg.models.transformer import DecoderConfig
from scanseg.settings import Settings
from scanseg.training.augmentation import Augmentation
from scanseg.training.losses import LossConfig
from scanseg.training.optimiser import OptimiserConfig

RECIPES = Path(__file__).with_name("recipes")


class Recipe(Settings):
    model: ModelConfig = ModelConfig()
    augmentation: Augmentation = Augmentation()
    loss: LossConfig = LossConfig()
    optimiser: OptimiserConfig = OptimiserConfig()
    epochs: PositiveInt = 512
    steps: PositiveInt | None = None  # if set, instead of epochs
    batch_size: PositiveInt = 4  # scenes a step, over all processes together
    seed: int = Field(0, ge=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    validate_every_epochs: PositiveInt = 16
    validate_every: PositiveInt | None = None  # steps; if set, instead of validate_every_epochs
    save_every: PositiveInt = 500  # steps
    needs_split: bool = False  # refuse a data set without a training split


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name_or_path: str, changes: Sequence[str] = ()) -> Recipe:
    values = _read(name_or_path, Path(), ())
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise ScanError(f"--set {change}: write it as key=value, such as optimiser.learning_rate=1e-3")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:  # a shell strips the quotes from words
            value = [word.strip() for word in text[1:-1].split(",")] if text[:1] + text[-1:] == "[]" else text.strip()
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        values = _merged(values, value)
    return Recipe.checked(values)


def _read(name_or_path: str, folder: Path, visited: tuple[Path, ...]) -> dict[str, Any]:
    path = RECIPES / f"{name_or_path}.toml" if name_or_path in recipe_names() else folder / name_or_path
    if not path.is_file():
        nearest = difflib.get_close_matches(name_or_path, recipe_names(), 1, 0)[0]
        raise ScanError(f"{name_or_path}: is neither a file nor a recipe's name; the nearest is {nearest!r}")
    with naming(path):
        if path.resolve() in visited:
            raise ScanError("extends itself")
        try:
            text = path.read_text(encoding="utf-8-sig")
            values = dict(json.loads(text)["recipe"]) if path.suffix == ".json" else tomllib.loads(text)
        except (ValueError, KeyError, TypeError) as error:
            raise ScanError(f"is neither valid TOML nor a run's run.json: {error}") from error
    base = values.pop("extends", None)
    return _merged({} if base is None else _read(str(base), path.parent, (*visited, path.resolve())), values)


def _merged(base: Any, changes: Any, name: str = "") -> Any:
    """TOML has no null, so "none" stands for it. A network part that changes its `kind` keeps only its size."""
    if not isinstance(changes, dict):
        return None if changes == "none" else changes
    kept = base if isinstance(base, dict) else {}
    if name in ("backbone", "decoder") and changes.get("kind", kept.get("kind")) != kept.get("kind"):
        kept = {
            key: value
            for key, value in kept.items()
            if key in DecoderConfig.model_fields and changes["kind"] != "pretraining"
        }
    return kept | {key: _merged(kept.get(key), value, key) for key, value in changes.items()}
