import torch

from scanseg.inputs import prepare_scene
from scanseg.models.files import save_network
from scanseg.models.network import Network
from scanseg.training.recipe import load_recipe
from scanseg.training.transfer import start_from


def test_a_model_without_pooled_inputs_starts_one_with_them_unchanged(room, tmp_path):
    old, new = (
        Network(load_recipe("compact", ["model.classes=[chair]", f"model.pools_inputs={pooled}"]).model).eval()
        for pooled in ("false", "true")
    )
    save_network(old, tmp_path / "old.safetensors")
    assert start_from(new, tmp_path / "old.safetensors")
    batch = old.batch([prepare_scene(room, old.config.preparation)])
    with torch.no_grad():
        assert torch.equal(*(network(batch)[0].layers[-1].mask_logits for network in (old, new)))
