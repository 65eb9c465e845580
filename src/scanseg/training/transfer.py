"""Starting a network from another model's weights."""

import re
from pathlib import Path

import torch
from torch import Tensor

from scanseg.classes import match_classes
from scanseg.errors import ScanError, naming
from scanseg.models.loading import CHECKPOINT_SUFFIXES, read_model
from scanseg.models.network import Network
from scanseg.models.published import read_published_tensors

# The layers whose first rows are the classes. The rest are "no object", or the surfaces.
_CLASS_LAYERS = tuple(f"decoder.{layer}." for layer in ("heads.classes.2", "vote_classes.2", "classes", "classes.out"))
_ADDITION = re.compile(r"input_embedding\.|backbone\.levels\.(inner\.)*(head|tail)\.[1-9]")


@torch.no_grad()
def start_from(network: Network, path: Path) -> bool:
    """Copy the whole backbone, and the decoder if it is of the same kind and size. Returns whether that was copied.

    Classes keep what they have learned by name.
    """
    with naming(path):
        tensors = read_published_tensors(path) if path.suffix.lower() in CHECKPOINT_SUFFIXES else None
        donor = read_model(path) if tensors is None or any(name.startswith("decoder.") for name in tensors) else None
        theirs, ours = dict(donor.state_dict() if donor else tensors or {}), network.state_dict()
        theirs = _idle_additions(ours) | theirs
        stem = "backbone.stem.weight"
        if (
            stem in theirs and stem in ours and theirs[stem].shape[1] < ours[stem].shape[1]
        ):  # added features start at zero
            theirs[stem] = torch.nn.functional.pad(theirs[stem], (0, 0, 0, ours[stem].shape[1] - theirs[stem].shape[1]))
        for name in filter(_is_class_layer, theirs.keys() & ours.keys()) if donor else ():
            assert donor is not None
            old, new, extra = theirs[name], ours[name].clone(), len(ours[name]) - len(network.config.classes)
            if old.shape[1:] == new.shape[1:] and len(old) - len(donor.config.classes) == extra:
                rows = torch.from_numpy(match_classes(network.config.classes, donor.config.classes))
                new[:-extra][rows >= 0], new[-extra:] = old[rows[rows >= 0]], old[-extra:]
                theirs[name] = new

        misfits = [name for name in ours if name not in theirs or theirs[name].shape != ours[name].shape]
        if misfits and misfits[0].startswith("backbone."):
            raise ScanError(
                f"its backbone differs from the recipe's, at {misfits[0]}; use the recipe that it was trained with"
            )
        same_decoder = donor is not None and donor.config.decoder.kind == network.config.decoder.kind and not misfits
        network.load_state_dict(
            {name: theirs[name] if same_decoder or name.startswith("backbone.") else ours[name] for name in ours}
        )
        return same_decoder


def _idle_additions(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """The parts that a donor may lack, set to add nothing, so that its other weights still fit."""
    return {
        name: torch.zeros_like(tensor) if name.endswith(".second.weight") else tensor
        for name, tensor in ours.items()
        if _ADDITION.match(name)
    }


def _is_class_layer(name: str) -> bool:
    return name.removesuffix("weight").removesuffix("bias") in _CLASS_LAYERS
