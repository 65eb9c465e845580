"""Each network computes the same function of a checkpoint as its authors' code."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from reference import PAPERS, assert_close, authors_state, golden, golden_scene, manifest

from scanseg.inputs import prepare_scene
from scanseg.models.config import Ranking
from scanseg.models.contract import Decoded, Prediction, Superpoints
from scanseg.models.published import our_name, read_published
from scanseg.models.ranking import rank
from scanseg.scan import Scan
from scanseg.training.losses import LossConfig, compute_loss
from scanseg.training.targets import Targets

TERMS = {
    "cls": "classes",
    "bce": "bce",
    "dice": "dice",
    "score": "score",
    "centre": "centre",
    "box": "box",
    "box_score": "box_score",
}


@pytest.fixture(scope="module", params=PAPERS)
def paper(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.pth"
    torch.save({"model": authors_state(request.param), "meta": {"time": "now"}}, path)
    return request.param, read_published(path)


def loss_config(model):
    return LossConfig(sums_last_dice=model != "msta3d")


def run(network, model, seconds):
    scenes, labels = zip(*(golden_scene(len(network.config.preparation.scales), second) for second in seconds))
    truths = []
    for scene, its_labels, second in zip(scenes, labels, seconds):
        # The authors average centres in float32, so theirs are used once ours are seen to agree.
        truth, centres = Targets.of(scene, its_labels, 18), golden("scene")["second_" * second + "gt_centres"]
        assert_close(truth.centres[0], centres, 1e-5)
        truths.append(replace(truth, centres=torch.from_numpy(centres)[None]))
    scales = network.pool(network.batch(scenes))
    decoded = network.decoder(scales)
    targets = Targets.joined(truths, "cpu", scales[0].xyz.dtype)
    return scales, decoded, compute_loss(decoded, scales[0], targets, loss_config(model))


def assert_losses(loss, expected, prefix, match_names):
    assert_close(loss.total, expected[f"{prefix}loss_total"])
    assert set(loss.terms) == {ours for theirs, ours in TERMS.items() if f"{prefix}loss_{theirs}" in expected}
    for theirs, ours in TERMS.items():
        if ours in loss.terms:
            assert_close(loss.terms[ours], expected[f"{prefix}loss_{theirs}"])
    for scene, name in enumerate(match_names):
        for matched, queries in zip(loss.matches, expected[prefix + name], strict=True):
            assert (matched[scene] >= 0).sum() == len(queries)
            assert matched[scene, queries].tolist() == list(range(len(queries)))


def assert_instances(ranked, expected, prefix=""):
    assert_close(ranked.scores, expected[f"{prefix}final_score"])
    np.testing.assert_array_equal(ranked.classes + 1, expected[f"{prefix}final_label"])
    np.testing.assert_array_equal(ranked.masks, expected[f"{prefix}final_mask"])


def test_outputs_instances_and_losses(paper):
    model, network = paper
    expected, network, embeddings = golden(model), copy.deepcopy(network).double(), []
    network.decoder.out_norm.register_forward_hook(lambda _, __, out: embeddings.append(out[0, :8]))
    with torch.no_grad():
        scales, decoded, loss = run(network, model, [False])
    for scale, name in zip(scales, ("pooled_high", "pooled_low")):
        assert_close(scale.features[0], expected[name])
    for name in {"class_logits", "scores", "centres", "boxes", "box_scores"} & set(expected):
        assert_close(torch.cat([getattr(layer, name) for layer in decoded.layers]), expected[name])
    masks = torch.cat([layer.mask_logits for layer in decoded.layers])
    assert_close(masks[-1], expected["mask_logits"])
    assert_close(masks[:, :8], expected["mask_logits_first8"])
    assert_close(torch.stack(embeddings), expected["embeddings_first8"])
    assert_instances(rank(decoded.layers[-1], scales[0].sizes[0], network.config.ranking), expected)
    assert_losses(loss, expected, "", ["match"])


def test_training_step_and_gradients(paper):
    model, network = paper
    expected, network = golden(model), copy.deepcopy(network).double().train()
    _, _, loss = run(network, model, [False, True])
    loss.total.backward()
    assert_losses(loss, expected, "train_", ["match_0", "match_1"])
    keys = [entry["key"] for entry in manifest(model)["tensors"] if entry["kind"] == "parameter"]
    ours = [network.get_parameter(name) if (name := our_name(key)) else None for key in keys]
    summaries = [
        (0, 0) if w is None or w.grad is None else (w.grad.norm().item(), (w * w.grad).sum().item()) for w in ours
    ]
    assert_close(np.array(summaries).T, np.nan_to_num([expected["train_grad_norm"], expected["train_grad_dot"]]))
    assert_close(network.backbone.out_norm.norm.running_mean, expected["train_output_bn_mean"])
    assert_close(network.backbone.out_norm.norm.running_var, expected["train_output_bn_var"])


def test_float32_kernels_stay_close(paper):
    model, network = paper
    with torch.no_grad():
        scales, decoded, _ = run(network, model, [False])
    assert_close(scales[0].features[0], golden(model)["pooled_high"], 2e-5)
    error = np.abs(decoded.layers[-1].mask_logits[0].numpy() - golden(model)["mask_logits"])
    assert np.median(error) < 1e-3
    assert np.quantile(error, 0.99) < 1e-2


def test_asking_for_the_last_layer_alone_does_not_change_it(paper):
    network = paper[1]
    scene = golden_scene(len(network.config.preparation.scales))[0]
    with torch.no_grad():
        scales = network.pool(network.batch([scene]))
        (alone,), (*_, last) = (network.decoder(scales, every_layer).layers for every_layer in (False, True))
    torch.testing.assert_close(vars(alone), vars(last), atol=0, rtol=0)


def test_sizes_equal_the_papers(paper):
    model, network = paper
    dead = sum(
        tensor.numel()
        for key, tensor in authors_state(model).items()
        if key.startswith("decoder") and not our_name(key)
    )
    size = sum(parameter.numel() for parameter in network.decoder.parameters()) + dead
    assert size == {"msta3d": 6_824_233, "maft": 9_181_130, "spformer": 6_643_476}[model]
    assert sum(parameter.numel() for parameter in network.backbone.parameters()) == 10_960_384


def test_preparation_and_targets(paper):
    room = golden("scene")
    scene = prepare_scene(Scan(room["xyz"], room["rgb"], room["faces"]), paper[1].config.preparation)
    assert_close(scene.features, room["features"], 1e-5)
    assert (scene.cells == room["point_voxel"]).all(1).mean() > 0.999
    scene, labels = golden_scene(1)
    targets = Targets.of(scene, labels, 18)
    assert targets.classes[0].tolist() == room["gt_labels"].tolist()
    np.testing.assert_array_equal(targets.superpoint_object == torch.arange(9)[:, None], room["gt_masks"])
    assert_close(targets.boxes[0], room["gt_boxes"])


def made_up_outputs(model):
    return {"spformer": ["scores"], "maft": ["scores", "centres"], "msta3d": ["scores", "boxes", "box_scores"]}[model]


@pytest.mark.parametrize("model", PAPERS)
def test_losses_and_their_gradients_on_good_predictions(model):
    cases = {name: torch.from_numpy(array) for name, array in golden("loss_cases").items()}
    outputs = {name: cases[name].clone().requires_grad_() for name in ["class_logits", *made_up_outputs(model)]}
    masks = [cases[f"mask_logits_{scene}"].clone().requires_grad_() for scene in range(3)]
    padded = torch.stack([torch.nn.functional.pad(mask, (0, 40 - mask.shape[2]), value=3.0) for mask in masks], 1)
    layers = [
        Prediction(mask_logits=padded[i], **{name: values[i] for name, values in outputs.items()}) for i in range(3)
    ]
    truths = []
    for scene in range(3):
        true_masks = cases[f"gt_masks_{scene}"]
        assert true_masks.sum(0).max() <= 1
        owner = (true_masks * torch.arange(1, len(true_masks) + 1)[:, None]).sum(0) - 1
        truths.append(
            Targets(
                *(cases[f"gt_{name}_{scene}"][None] for name in ("labels", "centres", "boxes")),
                owner[None],
                owner[None],
            )
        )
    sizes = (torch.arange(40) < torch.tensor([[40], [25], [33]])).long()
    loss = compute_loss(
        Decoded(layers),
        Superpoints(None, None, sizes),
        Targets.joined(truths, "cpu", torch.float64),
        loss_config(model),
    )
    loss.total.backward()
    expected = golden("loss_cases")
    assert_losses(loss, expected, f"{model}/", ["match_0", "match_1", "match_2"])
    for name, values in {**outputs, "mask_logits_0": masks[0], "mask_logits_2": masks[2]}.items():
        assert_close(values.grad, expected[f"{model}/grad_{name}"])


@pytest.mark.parametrize("model", PAPERS)
def test_ranking_of_edge_cases(model):
    cases = golden("loss_cases")
    names = {"class_logits", "mask_logits", *made_up_outputs(model)} - {"centres", "boxes"}
    prediction = Prediction(**{name: torch.from_numpy(cases[f"scoring_{name}"])[None] for name in names})
    points = torch.from_numpy(np.bincount(cases["scoring_superpoints"]))
    assert_instances(rank(prediction, points, Ranking()), cases, f"{model}/")
