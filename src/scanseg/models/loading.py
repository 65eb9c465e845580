"""Finding a model by name or path, and the device and precision to run it in."""

import os
from pathlib import Path

import torch

from scanseg.errors import ScanError, first_line, naming
from scanseg.models.files import read_network
from scanseg.models.network import Network
from scanseg.sparse.blocks import HAS_BFLOAT16

BUNDLED_NAME = "bundled"
BUNDLED_PATH = Path(__file__).parents[1] / "bundled" / "compact.safetensors"
PUBLISHED = {
    "msta3d-scannet": ("TDTDuc/MSTA3D", "msta3d_scannet.pth"),
    "msta3d-scannet200": ("TDTDuc/MSTA3D", "msta3d_scannet200.pth"),
}
PUBLISHED_TERMS = "these weights were trained on ScanNet, which has its own terms of use"
CHECKPOINT_SUFFIXES = (".pth", ".pt")


def model_path(name: str | os.PathLike[str]) -> Path:
    """The file that a model's name stands for, downloaded if need be."""
    if name == BUNDLED_NAME:
        return BUNDLED_PATH
    if name in PUBLISHED:
        return _download(str(name))
    path = Path(name)
    if path.is_dir():  # a training run
        path = next((path / file for file in ("best.safetensors", "last.safetensors") if (path / file).exists()), path)
    if not path.is_file():
        raise ScanError(
            f"{name}: is not a model file, a training run, or one of {', '.join([BUNDLED_NAME, *PUBLISHED])}"
        )
    return path


def read_model(path: Path) -> Network:
    with naming(path):
        if path.suffix.lower() not in CHECKPOINT_SUFFIXES:
            return read_network(path)
        from scanseg.models.published import read_published

        return read_published(path)


def choose_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ScanError(f"the device {name!r} cannot be used: {first_line(error)}") from error


def choose_precision(name: str, device: torch.device) -> str:
    if name not in ("auto", "float32", "bfloat16"):
        raise ScanError(f"precision must be auto, float32 or bfloat16; got {name!r}")
    native = HAS_BFLOAT16 if device.type == "cpu" else device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    return name if name != "auto" else "bfloat16" if native else "float32"


def _download(name: str) -> Path:
    import huggingface_hub

    repository, file = PUBLISHED[name]
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # the hub's errors share no base with those of its HTTP client
        raise ScanError(
            f"{name}: could not be downloaded ({first_line(error)}). If you are offline, fetch {file} from "
            f"https://huggingface.co/{repository} on another machine and give its path"
        ) from error
