"""The Triton kernels against the plain twin: on a GPU if there is one, else in Triton's interpreter."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from scanseg.sparse import layers, plain
from scanseg.sparse.grid import Grid

if importlib.util.find_spec("triton") is None:
    pytest.skip("Triton is not installed", allow_module_level=True)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")


@pytest.fixture(scope="module")
def gpu():
    with pytest.MonkeyPatch.context() as patch:
        module = importlib.import_module("scanseg.sparse.gpu")
        if DEVICE == "cpu":
            teach_interpreter_bfloat16(patch)
        patch.setattr(layers, "back_end", lambda x, _: module if x.dtype == torch.float32 else plain)
        yield module


def teach_interpreter_bfloat16(patch):
    """It holds bfloat16 as uint16, and would multiply those bits as integers."""
    import triton.language as tl
    from triton.runtime import interpreter

    def widened(handle):
        is_bits = handle.dtype.scalar == tl.bfloat16
        return interpreter.TensorHandle((handle.data.astype("u4") << 16).view("f4"), tl.float32) if is_bits else handle

    dot = interpreter.InterpreterBuilder.create_dot
    patch.setattr(
        interpreter.InterpreterBuilder, "create_dot", lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest)
    )


def compare(table, in_width, out_width, operands):
    shapes = (table.inputs, in_width), (len(table.rows), in_width, out_width), *[(table.outputs, out_width)] * 2
    *inputs, gradient = (torch.randn(shape, device=DEVICE).bfloat16().float() for shape in shapes)
    results = []
    for dtype in (torch.float32, torch.float64):
        x, weight, onto = (tensor.to(dtype).clone().requires_grad_() for tensor in inputs)
        with torch.autocast(DEVICE, operands, enabled=operands != torch.float32):
            y = layers.convolve(x, weight, table, onto)
        results.append([y, *torch.autograd.grad(y, [x, weight], gradient.to(dtype))])
    for fast, exact in zip(*results):
        assert fast.dtype == torch.float32
        assert (fast - exact).abs().max() <= 1e-4 * exact.abs().max()


def grid_of(points, side):
    torch.manual_seed(0)
    cells = torch.randint(side, (points, 3), device=DEVICE) // torch.tensor([1, 1, 3], device=DEVICE)
    return Grid.of_points(cells, torch.randint(2, (points,), device=DEVICE), 2, least_shape=1)[0]


@pytest.mark.filterwarnings("ignore:In CPU autocast")
@pytest.mark.parametrize("operands", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("kind", "in_width", "out_width"), [("window", 6, 32), ("down", 32, 96), ("up", 64, 20), ("single", 40, 64)]
)
def test_matches_plain_forward_and_backward(gpu, kind, in_width, out_width, operands):
    grid = grid_of(110 if kind == "window" else 700, 7 if kind == "window" else 15)
    tables = {"window": grid.neighbours, "single": grid.window(1), "down": grid.halved.down, "up": grid.halved.up}
    compare(tables[kind], in_width, out_width, operands)


def test_matches_plain_without_splitting(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "ENOUGH_PROGRAMS", 1)
    compare(grid_of(110, 7).neighbours, 16, 16, torch.float32)


def test_sorted_tiles_skip_empty_offsets(gpu):
    table = grid_of(20000, 90).neighbours
    unsorted = (table.rows[:, : table.outputs // gpu.TILE * gpu.TILE] >= 0).unflatten(1, (-1, gpu.TILE)).any(2)
    assert gpu._sorted_tiles(table).used.float().mean() < 0.5 * unsorted.float().mean()


@needs_gpu
@pytest.mark.parametrize("operands", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("widths", [(32, 32), (128, 64), (160, 160)])
def test_matches_plain_at_the_size_of_a_room(gpu, widths, operands):
    compare(grid_of(200_000, 110).neighbours, *widths, operands)


@needs_gpu
def test_offsets_past_32_bits(gpu):
    from scanseg.sparse.table import Table

    x = torch.zeros((1 << 31) // 64 + 8, 64, device=DEVICE, dtype=torch.bfloat16)
    x[-1] = 1
    table = Table(torch.tensor([[len(x) - 1]], dtype=torch.int32, device=DEVICE), len(x))
    assert (gpu.convolve(x, torch.ones(1, 64, 16, device=DEVICE), table, torch.bfloat16) == 64).all()


def test_compiles_for_real_cards_without_spills(tmp_path):
    variables = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("compile_triton.py")], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    lines = done.stdout.splitlines()
    assert len(lines) >= 12
    assert [line for line in lines if not line.endswith(" spills 0")] == []
