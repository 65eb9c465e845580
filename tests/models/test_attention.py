import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from scanseg.models.positions import distances_beyond, farthest_points
from scanseg.models.relative_tables import RelativeTables
from scanseg.models.transformer import DecoderConfig, attend


@pytest.mark.parametrize("kind", ["none", "mask", "bias"])
def test_bfloat16_attention_is_torchs(kind):
    torch.manual_seed(0)
    q, k, v = (torch.randn(2, 4, count, 16).bfloat16() for count in (9, 50, 50))
    allowed = {"none": None, "mask": torch.rand(2, 1, 9, 50) > 0.5, "bias": torch.randn(2, 1, 9, 50)}[kind]
    exact = functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), allowed)
    torch.testing.assert_close(attend(q, k, v, allowed).float(), exact, atol=0.03, rtol=0)


@given(
    st.sampled_from([1, 9, 70]),
    st.sampled_from([1, 33, 200]),
    st.sampled_from([2, 7, 32, 40]),
    st.sampled_from(["none", "mask", "padding", "sloped", "talking"]),
)
def test_numba_attention_matches_plain(queries, keys, width, kind):
    torch.manual_seed(0)
    q, k, v = (torch.randn(1, count, 3, width).bfloat16().transpose(1, 2) for count in (queries, keys, keys))
    mask = (torch.rand(1, 1, queries, keys) > 0.5) | (torch.arange(keys) == keys // 2)
    sloped = [9 * torch.randn(mask.shape), torch.randn(3)]
    terms = {"none": [], "mask": [mask], "padding": [mask[:, :, :1]], "sloped": sloped}
    terms = terms.get(kind, [None, None, torch.randn(3, 3)])
    wide = [term.double() if term is not None and term.is_floating_point() else term for term in (q, k, v, *terms)]
    with torch.no_grad():
        fast = attend(q, k, v, *terms)
    assert fast.dtype == torch.bfloat16
    torch.testing.assert_close(fast.double(), attend(*wide), atol=0.04, rtol=0)


def test_relative_tables_give_the_same_with_and_without_gradients():
    torch.manual_seed(0)
    tables = RelativeTables(DecoderConfig(width=64, heads=8), 4, 0.1)
    for table in tables.parameters():
        torch.nn.init.normal_(table)
    q, k, v = (torch.randn(1, 8, count, 8) for count in (150, 200, 200))
    others = (q, k, v, torch.rand(1, 150, 3), torch.rand(1, 200, 3), torch.rand(1, 1, 150, 200) > 0.5)
    with torch.no_grad():
        compiled = tables(q @ k.mT, *others)
        with torch.autocast("cpu", torch.bfloat16):
            narrow = tables(q @ k.mT, *others)
    torch.testing.assert_close(compiled, tables(q @ k.mT, *others), atol=1e-4, rtol=0)
    assert (narrow - compiled).abs().mean() < 0.03 * compiled.abs().mean()


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_distances_are_to_the_nearest_place_in_a_box(order, dtype):
    middles, halves, points = (torch.rand(2, count, 3, dtype=dtype) for count in (5, 5, 70))
    nearest = points[:, None].clamp((middles - halves / 4)[:, :, None], (middles + halves / 4)[:, :, None])
    expected = (points[:, None] - nearest).norm(order, 3)
    torch.testing.assert_close(distances_beyond(middles, halves / 4, points, order), expected)


def test_farthest_points_weigh_distance_and_skip_padding():
    points = torch.tensor([0.0, 1, 10, 4, 99]).view(1, 5, 1)
    assert farthest_points(points, torch.tensor([[1, 1, 1, 1, -1.0]]), 4).tolist() == [[0, 2, 3, 1]]
    assert farthest_points(points, torch.tensor([[1, 1, 0.2, 1, -1.0]]), 3).tolist() == [[0, 3, 2]]
