import pytest
import torch

from scanseg.inputs import prepare_scene
from scanseg.models.files import save_network
from scanseg.models.network import Network
from scanseg.training.recipe import load_recipe
from scanseg.training.transfer import start_from


@pytest.mark.parametrize(("key", "values"), [("pools_inputs", ["false", "true"]), ("backbone.blocks", [1, [1, 1, 2]])])
def test_a_model_that_lacks_a_part_starts_one_with_it_unchanged(key, values, room, tmp_path):
    old, new = (
        Network(load_recipe("compact", ["model.classes=[chair]", f"model.{key}={value}"]).model).eval()
        for value in values
    )
    assert old.state_dict().keys() < new.state_dict().keys()
    save_network(old, tmp_path / "old.safetensors")
    assert start_from(new, tmp_path / "old.safetensors")
    batch = old.batch([prepare_scene(room, old.config.preparation)])
    with torch.no_grad():
        assert torch.equal(*(network(batch)[0].layers[-1].mask_logits for network in (old, new)))
