import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close, golden

from scanseg.errors import ScanError
from scanseg.sparse import cpu, cpu_lookup, cpu_norm, plain
from scanseg.sparse.grid import WIDEST, Grid
from scanseg.sparse.layers import NormRelu, convolve, side_by_side
from scanseg.sparse.pooling import sum_rows


def random_grid(seed, points=700, side=12, scenes=2):
    generator = torch.Generator().manual_seed(seed)
    cells = torch.randint(side, (points, 3), generator=generator)
    scene = torch.randint(scenes, (points,), generator=generator)
    return Grid.of_points(cells, scene, scenes, least_shape=1)[0]


def tables(grid):
    return {"window": grid.neighbours, "single": grid.window(1), "down": grid.halved.down, "up": grid.halved.up}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 1e-5)])
def test_layers_match_spconv(dtype, tolerance):
    case = {name: torch.from_numpy(array) for name, array in golden("sparse_conv").items()}
    grid, row = Grid.of_points(case["coords"][:, 1:].long(), case["coords"][:, 0].long(), 2, least_shape=1)
    x = torch.empty(331, 4, dtype=dtype).index_copy_(0, row, case["features"].to(dtype))
    weight = {name: case[f"{name}_weight"].flatten(1, 3).permute(1, 2, 0).to(dtype) for name in ("subm3", "down", "up")}
    assert_close(convolve(x, weight["subm3"], grid.neighbours)[row], case["subm3_out"], tolerance)
    assert_close(
        convolve(x, case["subm1_weight"].reshape(1, 4, 6).to(dtype), grid.window(1))[row], case["subm1_out"], tolerance
    )
    down, coarser = convolve(x, weight["down"], grid.halved.down), grid.halved.coarser
    ours = torch.cat([coarser.scene[:, None], coarser.cells], 1).tolist()
    assert len(ours) == 70
    assert_close(down[[ours.index(cell) for cell in case["down_coords"].tolist()]], case["down_out"], tolerance)
    assert_close(convolve(down, weight["up"], grid.halved.up)[row], case["up_out"], tolerance)


@pytest.mark.parametrize("kind", ["window", "single", "down", "up"])
def test_plain_gradients_are_the_true_ones(kind):
    table = tables(random_grid(0, 30, 5))[kind]
    shapes = (table.inputs, 2), (len(table.rows), 2, 3), (table.outputs, 3)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda x, weight, onto: convolve(x, weight, table, onto), inputs, fast_mode=True)


@given(
    st.integers(0, 99),
    st.sampled_from([1, 9, 700, 3000]),
    st.sampled_from(["window", "single", "down", "up"]),
    st.sampled_from([1, 6, 7, 32, 80]),
    st.sampled_from([1, 5, 32, 48]),
    st.booleans(),
)
def test_numba_matches_plain_forward_and_backward(seed, points, kind, in_width, out_width, bfloat16):
    torch.manual_seed(seed)
    table = tables(random_grid(seed, points, 15))[kind]
    shapes = (table.inputs, in_width), (len(table.rows), in_width, out_width), (table.outputs, out_width)
    # Numbers that bfloat16 holds exactly leave no excuse for a loose tolerance.
    inputs = [torch.randn(shape).bfloat16().float() for shape in shapes]
    gradient = torch.randn(shapes[2]).bfloat16().float()
    results = []
    for dtype in (torch.float32, torch.float64):
        x, weight, onto = (tensor.to(dtype).clone().requires_grad_() for tensor in inputs)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            y = convolve(x, weight, table, onto)
        results.append([y.detach(), *torch.autograd.grad(y, [x, weight, onto], gradient.to(dtype))])
    for fast, exact in zip(*results):
        assert_close(fast, exact, 3e-4)


@given(st.sampled_from(["window", "down", "up"]), st.sampled_from([1, 7, 32, 80]), st.sampled_from([5, 32, 80]))
def test_bfloat16_activations_are_the_float32_ones_rounded(kind, in_width, out_width):
    torch.manual_seed(0)
    table = tables(random_grid(5, 3000, 15))[kind]
    shapes = (table.inputs, in_width), (table.outputs, out_width), (table.outputs, out_width)
    weight, results = torch.randn(len(table.rows), in_width, out_width, requires_grad=True), []
    inputs = [torch.randn(shape).bfloat16() for shape in shapes]
    for dtype in (torch.bfloat16, torch.float32):
        x, onto, gradient = (tensor.to(dtype).clone().requires_grad_() for tensor in inputs)
        with torch.autocast("cpu", torch.bfloat16):
            y = convolve(x, weight, table, onto)
            with torch.no_grad():
                assert torch.equal(convolve(x, weight, table, onto), y)
        assert y.dtype == dtype
        results.append([y, *torch.autograd.grad(y, [x, weight], gradient)])
    for narrow, wide in zip(*results):
        assert torch.equal(narrow, wide.to(narrow.dtype))


@pytest.mark.parametrize("statistics", ["batch", "scene"])
def test_normalising_joining_and_pooling_bfloat16_only_rounds_the_result(statistics):
    grid, layer, results = random_grid(6, 9000, 30), NormRelu(7, statistics), []
    left, right, gradient = (torch.randn(len(grid), width).bfloat16() for width in (3, 4, 7))
    for dtype in (torch.bfloat16, torch.float32):
        x = left.to(dtype).clone().requires_grad_()
        y = layer(side_by_side(x, right.to(dtype)), grid)
        sums = sum_rows(x, torch.arange(len(x)), grid.scene, 2)
        results.append([y, sums, *torch.autograd.grad(y, [x, layer.norm.weight], gradient.to(dtype))])
    for narrow, wide in zip(*results):
        assert torch.equal(narrow, wide.to(narrow.dtype))


def test_bfloat16_rounds_as_torch_does():
    table, x, weight = random_grid(1).neighbours, torch.randn(700, 32), torch.randn(27, 32, 32)
    x = x[: table.inputs]
    rounded = cpu.convolve(x.bfloat16().float(), weight.bfloat16().float(), table, torch.float32)
    assert_close(cpu.convolve(x, weight, table, torch.bfloat16), rounded, 1e-4)
    assert (cpu.convolve(x, weight, table, torch.float32) - rounded).abs().max() > 1e-2


@pytest.mark.parametrize("size", [3, 5])
def test_merged_neighbours_match_searched_ones(size, monkeypatch):
    merged = random_grid(2, 5000, 20).window(size).rows
    monkeypatch.setattr(cpu_lookup, "find_shifted", plain.find_shifted)
    assert torch.equal(merged, random_grid(2, 5000, 20).window(size).rows)


@given(st.sampled_from([1, 2, 300, 5000]), st.sampled_from([3, 32]))
def test_numba_normalisation_matches_plain(rows, width):
    torch.manual_seed(rows)
    inputs = [torch.randn(rows, width) + 30, torch.randn(width), torch.randn(width)]
    gradient = torch.randn(rows, width)
    sizes = [rows // 3, 0, rows - rows // 3]
    results, twin = [], partial(plain.normalise_relu, scene=torch.repeat_interleave(torch.tensor(sizes)), scenes=3)
    for normalise, dtype in (
        (lambda *terms: cpu_norm.NormaliseRelu.apply(*terms, sizes)[0], torch.float32),
        (twin, torch.float64),
    ):
        leaves = [tensor.to(dtype).clone().requires_grad_() for tensor in inputs]
        y = normalise(*leaves, 1e-4)
        results.append([y.detach(), *torch.autograd.grad(y, leaves, gradient.to(dtype))])
    for fast, exact in zip(*results):
        np.testing.assert_allclose(fast, exact, rtol=1e-2, atol=2e-3)


def test_batch_statistics_train_as_torch_does():
    grid, ours, theirs = random_grid(3), NormRelu(4, "batch"), torch.nn.BatchNorm1d(4, 1e-4)
    x = torch.randn(len(grid), 4) * 3 + 2
    torch.testing.assert_close(ours(x, grid), theirs(x).relu())
    torch.testing.assert_close(ours.norm.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("width", [7, 32])
def test_a_norm_inside_the_convolution_equals_one_after_it(width):
    grid, norm = random_grid(3, 9000, 30), NormRelu(width, "batch").eval()
    for tensor in (norm.norm.weight, norm.norm.bias, norm.norm.running_mean, norm.norm.running_var):
        torch.nn.init.uniform_(tensor, 0.5, 2)
    x, weight = torch.randn(len(grid), 5), torch.randn(27, 5, width)
    with torch.no_grad():
        inside = convolve(x, weight, grid.neighbours, then=(norm, grid))
    torch.testing.assert_close(inside, norm.norm(convolve(x, weight, grid.neighbours)).relu(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["window", "single"])
def test_a_weight_gradient_in_slabs_is_the_whole_one(kind):
    table = tables(random_grid(7, 40000, 40))[kind]
    x, gradient = torch.randint(-3, 4, (2, table.inputs, 16)).float()
    exact = plain.weight_gradient(x, gradient, table, torch.float32)
    for operands in (torch.float32, torch.bfloat16):
        assert torch.equal(cpu.weight_gradient(x, gradient, table, operands), exact)


def test_scene_statistics_ignore_batch_mates():
    grid, layer = random_grid(3), NormRelu(4, "scene")
    x, first = torch.randn(len(grid), 4), grid.scene_sizes[0]
    louder = torch.cat([x[:first], 9 * x[first:] + 5])
    assert torch.equal(layer(x, grid)[:first], layer(louder, grid)[:first])
    assert_close(layer(louder, grid), layer.double()(louder.double(), grid).detach(), 1e-5)


def test_results_do_not_depend_on_threads():
    table, results = random_grid(4, 20000, 30).neighbours, []
    x, weight, before = torch.randn(table.inputs, 32), torch.randn(27, 32, 32), torch.get_num_threads()
    for threads in (1, 3):
        torch.set_num_threads(threads)
        y = cpu_norm.NormaliseRelu.apply(
            cpu.convolve(x, weight, table, torch.float32), weight[0, 0], weight[0, 1], 1e-4, [len(x)]
        )[0]
        results.append([y, cpu.weight_gradient(x, y, table, torch.float32)])
    torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


def test_far_cells_keep_their_neighbours_and_further_ones_are_refused():
    cells = torch.tensor([[0, 0, 0], [WIDEST - 2, WIDEST - 1, 5], [WIDEST - 1, WIDEST - 1, 5]])
    assert (Grid.of_points(cells, torch.full((3,), 511), 512)[0].neighbours.rows >= 0).sum() == 5
    with pytest.raises(ScanError, match="voxels wide"):
        Grid.of_points(cells + 1, torch.zeros(3, dtype=torch.int64), 1)


CHECK = """
import sys, torch
from scanseg.sparse import blocks, cpu, plain
from scanseg.sparse.grid import Grid
assert blocks.COLUMNS == int(sys.argv[1]) and not blocks.HAS_BFLOAT16
table = Grid.of_points(torch.randint(9, (500, 3)), torch.zeros(500, dtype=torch.int64), 1)[0].neighbours
x, w, g = (torch.randn(s).bfloat16().float() for s in [(table.inputs, 38), (27, 38, 40), (table.inputs, 40)])
for operands in (torch.float32, torch.bfloat16):
    exact = plain.convolve(x, w, table, torch.float32)
    torch.testing.assert_close(cpu.convolve(x, w, table, operands), exact, atol=1e-3, rtol=0)
    exact = plain.weight_gradient(x, g, table, torch.float32)
    torch.testing.assert_close(cpu.weight_gradient(x, g, table, operands), exact, atol=1e-3, rtol=0)
"""
WIDE_BLOCKS = "from scanseg.sparse import blocks as b; b.ROWS, b.VECTORS, b.GRADIENT_ROWS, b.COLUMNS = 8, 2, 8, 32\n"
on_x86 = pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="needs an x86 CPU with AVX2")


def run_as(processor, features, cache, script, *arguments):
    variables = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", script, *arguments], env=os.environ | variables, check=True)


@pytest.mark.parametrize("processor", [pytest.param("haswell", marks=on_x86), "generic"])
def test_right_without_avx512(processor, tmp_path):
    run_as(processor, "", tmp_path, CHECK, "16")


def test_right_with_the_block_shape_of_avx512(tmp_path):
    run_as("generic", "", tmp_path, WIDE_BLOCKS + CHECK, "32")


@on_x86
def test_compiles_to_the_bfloat16_instruction_where_there_is_one(tmp_path):
    script = """
import numba
from scanseg.sparse.blocks import paired_forward_block
function = numba.njit("void(intp)", no_cpython_wrapper=True)(lambda a: paired_forward_block((a, a, a, a, a, a, a, a)))
assert function.inspect_asm(function.signatures[0]).count("vdpbf16ps") >= 16
"""
    run_as("znver4", "+avx512f,+avx512bf16", tmp_path, script)
