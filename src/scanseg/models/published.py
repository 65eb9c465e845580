"""The authors' checkpoints: their keys and weight layouts turned into ours, and their dead tensors dropped."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from scanseg.classes import S3DIS_CLASSES, SCANNET200_CLASSES, SCANNET_CLASSES
from scanseg.errors import ScanError
from scanseg.formats.pickles import read_pickle
from scanseg.models.config import ModelConfig
from scanseg.models.files import network_with
from scanseg.models.network import Network

# Stored, but without effect on what the network computes.
_DEAD = re.compile(r"^criterion\.|cross_attn_layers\.\d+\.norm\.|talking_head\.bias$")
_BACKBONE = ("input_conv.", "unet.", "output_layer.")

# Applied in order. In the patterns a dot is a dot, and # is a number.
_RENAMES = {
    "^input_conv.0.": "backbone.stem.",
    "^output_layer.0.": "backbone.out_norm.norm.",
    "^unet.": "backbone.levels.",
    "(?<=.)u.": "inner.",
    ".blocks.block#.": r".head.\1.",
    ".blocks_tail.block#.": r".tail.\1.",
    ".i_branch.0.": ".shortcut.",
    ".conv_branch.0.": ".first_norm.norm.",
    ".conv_branch.2.": ".first.",
    ".conv_branch.3.": ".second_norm.norm.",
    ".conv_branch.5.": ".second.",
    ".conv.0.": ".down_norm.norm.",
    ".conv.2.": ".down.",
    ".deconv.0.": ".up_norm.norm.",
    ".deconv.2.": ".up.",
    # SPFormer and MSTA3D
    ".query.weight": ".queries",
    ".input_proj.": ".keys.",
    ".x_mask.": ".mask_features.",
    ".x_box.": ".box_features.",
    ".x_mask_box.0.": ".regulariser.",
    ".out_cls.": ".heads.classes.",
    ".out_score.": ".heads.score.",
    ".out_(box|box_score).": r".\1.",
    ".cross_attn_layers.#.attn.": r".layers.\1.cross.",
    ".self_attn_layers.#.attn.": r".layers.\1.among.",
    ".self_attn_layers.#.norm.": r".layers.\1.among_norm.",
    ".ffn_layers.#.": r".layers.\1.feed_forward.",
    ".net.0.": ".expand.",
    ".net.3.": ".contract.",
    ".in_proj_": ".project.",
    ".out_proj.": ".out.",
    ".talking_head.": ".talk.",
    # MAFT
    "^decoder.decoder.norm.": "decoder.out_norm.",
    "^decoder.decoder.": "decoder.",
    ".refpoint_embed.weight": ".positions",
    ".key_position_embedding.gauss_B": ".key_encoding.frequencies",
    ".position_embedding.gauss_B": ".query_encoding.frequencies",
    ".(ref_point_head|bbox_embed).layers.2.": r".\1.4.",
    ".(ref_point_head|bbox_embed).layers.1.": r".\1.2.",
    ".(ref_point_head|bbox_embed).layers.0.": r".\1.0.",
    ".ref_point_head.": ".position_embedding.",
    ".bbox_embed.": ".refinement.",
    ".out_bbox.": ".centre.",
    ".relative_pos_(query|key|value)_table": r".tables.\1",
    ".ca_kpos_proj.": ".cross.key_encoding.",
    ".(sa_|self_attn.)": ".among.",
    ".(ca_|cross_attn.)": ".cross.",
    ".qcontent_proj.": ".query.",
    ".kcontent_proj.": ".key.",
    ".v_proj.": ".value.",
    ".qpos_proj.": ".query_position.",
    ".kpos_proj.": ".key_position.",
    ".qpos_sine_proj.": ".query_encoding.",
    ".linear1.": ".feed_forward.expand.",
    ".linear2.": ".feed_forward.contract.",
    ".norm1.": ".among_norm.",
    ".norm2.": ".cross_norm.",
    ".norm3.": ".feed_forward.norm.",
}
_RULES = [(re.compile(old.replace(".", r"\.").replace("#", r"(\d+)")), new) for old, new in _RENAMES.items()]


def our_name(key: str) -> str | None:
    """None for a dead tensor."""
    if _DEAD.search(key):
        return None
    for pattern, replacement in _RULES:
        key = pattern.sub(replacement, key)
    return key


def read_published(path: Path) -> Network:
    tensors = read_published_tensors(path)
    if not any(name.startswith("decoder.") for name in tensors):
        raise ScanError("holds a backbone but no decoder, so it finds no objects; give it to `scanseg train --init`")
    try:
        config = _config_of(tensors)
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise ScanError(f"is not a checkpoint of SPFormer, MAFT or MSTA3D: {error} is missing or misshapen") from error
    return network_with(ModelConfig.checked(config), tensors)


def read_published_tensors(path: Path) -> dict[str, Tensor]:
    """A checkpoint's tensors under our names. Of one without a decoder, such as SSTNet's, only the backbone."""
    stored = read_pickle(path)
    for container in ("model", "state_dict"):
        stored = stored.get(container, stored) if isinstance(stored, Mapping) else {}
    state = (
        {str(key).removeprefix("module."): value for key, value in stored.items()}
        if isinstance(stored, Mapping)
        else {}
    )
    stem = state.get("input_conv.0.weight")
    if stem is None or not all(isinstance(value, Tensor) for value in state.values()) or stem.ndim != 5:
        raise ScanError("is not a checkpoint of SPFormer, MAFT, MSTA3D or SSTNet")
    if not any(key.startswith("decoder.") for key in state):
        state = {key: value for key, value in state.items() if key.startswith(_BACKBONE)}
    layout = _layout_of(stem)
    return {
        name: _kernel(value, layout) if value.ndim == 5 else value
        for key, value in state.items()
        if (name := our_name(key))
    }


def _layout_of(stem: Tensor) -> str:
    """The order of a kernel's axes: o for outputs, i for inputs. The stem has more outputs than inputs."""
    if stem.shape[:3] != (3, 3, 3):
        return "oxyzi"  # spconv from 2.2, and 2.1 on a GPU
    return "xyzoi" if stem.shape[3] > stem.shape[4] else "xyzio"  # spconv 2.1's native algorithm; spconv 1


def _kernel(weight: Tensor, layout: str) -> Tensor:
    """As (K, in, out)."""
    kernel = weight.permute([layout.index(axis) for axis in "xyzio"]).flatten(0, 2)
    # In every layout spconv reads a 1³ kernel's numbers as (in, out), whatever its shape says.
    return weight.reshape(kernel.shape) if len(kernel) == 1 else kernel


def _config_of(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    def count(pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, name)) for name in tensors)

    levels = count(r"backbone\.levels\.(inner\.)*head\.0\.first\.weight")
    widths = [tensors[f"backbone.levels.{'inner.' * level}head.0.first.weight"].shape[2] for level in range(levels)]
    hidden_width, width = tensors["decoder.layers.0.feed_forward.expand.weight"].shape
    decoder: dict[str, Any] = {
        "layers": count(r"decoder\.layers\.\d+\.among_norm\.weight"),
        "width": width,
        "hidden_width": hidden_width,
    }
    if "decoder.positions" in tensors:
        decoder |= {"kind": "maft", "queries": len(tensors["decoder.positions"])}
    elif "decoder.layers.0.among.talk.weight" in tensors:
        parts = {"box": "box.0", "box_score": "box_score.0", "box_regulariser": "regulariser"}
        decoder |= {switch: f"decoder.{part}.weight" in tensors for switch, part in parts.items()}
        decoder |= {"kind": "msta3d", "queries": len(tensors["decoder.queries"])}
    else:
        decoder |= {"kind": "spformer", "queries": len(tensors["decoder.queries"])}
    class_count = len(tensors["decoder.heads.classes.2.weight"]) - 1
    known = {len(names): names for names in (SCANNET_CLASSES, SCANNET200_CLASSES, S3DIS_CLASSES)}
    preparation = {
        "features": ["colour", "position", "normal"][: tensors["backbone.stem.weight"].shape[1] // 3],
        "scales": ["fine", "coarse"] if decoder["kind"] == "msta3d" else ["fine"],
        "voxel_size": 0.05 if class_count == len(S3DIS_CLASSES) else 0.02,
    }
    return {
        "classes": known.get(class_count, [f"class {index}" for index in range(class_count)]),
        "preparation": preparation,
        "backbone": {"widths": widths, "blocks": count(r"backbone\.levels\.head\.\d+\.first\.weight")},
        "decoder": decoder,
    }
