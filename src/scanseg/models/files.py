"""Model files: one safetensors file, with the config in its metadata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from scanseg.errors import ScanError, first_line
from scanseg.files import atomic
from scanseg.models.config import ModelConfig
from scanseg.models.network import Network

FORMAT_VERSION = 1


def save_network(network: Network, path: Path, notes: Mapping[str, Any] | None = None, half: bool = False) -> None:
    """`half` stores matrices as float16, which halves the file. `notes` is any JSON about the model's origin."""
    tensors = {
        name: tensor.detach().to("cpu", torch.float16 if half and tensor.ndim > 1 else tensor.dtype).contiguous()
        for name, tensor in network.state_dict().items()
    }
    check_finite(tensors)
    header = {"format": FORMAT_VERSION, "config": network.config.model_dump(), "notes": dict(notes or {})}
    with atomic(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, {"scanseg": json.dumps(header)}))


def read_network(path: Path) -> Network:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["scanseg"])
            version, config = int(header["format"]), header["config"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise ScanError(f"is not a scanseg model file, or is damaged ({first_line(error)})") from error
    if version > FORMAT_VERSION:
        raise ScanError(f"has model format {version}, but this scanseg reads up to {FORMAT_VERSION}; upgrade scanseg")
    return network_with(ModelConfig.checked(config), tensors)


def network_with(config: ModelConfig, tensors: Mapping[str, Tensor]) -> Network:
    """A network that has exactly these tensors. Nothing is allocated for a config that they do not fit."""
    with torch.device("meta"):
        network = Network(config)
    wanted = network.state_dict()
    if odd := sorted(wanted.keys() ^ tensors.keys()):
        fault = "missing" if odd[0] in wanted else "unexpected"
        raise ScanError(f"does not fit its network: {odd[0]} is {fault} ({len(odd)} in all)")
    for name, tensor in wanted.items():
        if tensors[name].shape != tensor.shape:
            raise ScanError(
                f"does not fit its network: {name} is {tuple(tensors[name].shape)}, not {tuple(tensor.shape)}"
            )
    check_finite(tensors)
    network.load_state_dict({name: tensors[name].to(wanted[name].dtype).contiguous() for name in wanted}, assign=True)
    return network.eval()


def check_finite(tensors: Mapping[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        if not tensor.sum(dtype=torch.float32).isfinite():
            raise ScanError(f"{name} holds values that are not finite")
