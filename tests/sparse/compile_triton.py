"""Compile each Triton kernel for sm_80 and sm_90, and print its registers and spilled bytes. Needs no GPU.

By default the widest blocks are compiled with the fewest warps, where registers are scarcest; --all adds the rest.
"""

import itertools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from scanseg.sparse import gpu

TYPES = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}
everything = "--all" in sys.argv
widths = [(6, 32), (32, 32), (96, 96), (256, 128)] if everything else [(256, 128)]
launches = gpu.LAUNCHES if everything else gpu.LAUNCHES[1:2]

for kernel, card, operands, pair, launch in itertools.product(
    (gpu._convolve.fn, gpu._weight_gradient.fn), (80, 90), TYPES, widths, launches
):
    constants = gpu.block_shape(*pair, operands) | {"OFFSETS": 27}
    kinds = dict.fromkeys(["x", "weight", "gradient"], f"*{TYPES[operands]}") | {"start": "*fp32", "parts": "*fp32"}
    kinds |= {"sources": "*i32", "targets": "*i32", "used": "*i8"} | dict.fromkeys(constants, "constexpr")
    signature = {name: kinds.get(name, "i32") for name in kernel.arg_names}
    aligned = {
        (place,): [["tt.divisibility", 16]] for place, kind in enumerate(signature.values()) if kind.startswith("*")
    }
    options = {"num_warps": launch.num_warps, "num_stages": launch.num_stages}
    compiled = triton.compile(ASTSource(kernel, signature, constants, aligned), GPUTarget("cuda", card, 32), options)
    with tempfile.TemporaryDirectory() as folder:
        (binary := Path(folder, "kernel.cubin")).write_bytes(compiled.asm["cubin"])
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary], text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    print(
        kernel.__name__,
        f"sm_{card}",
        TYPES[operands],
        *pair,
        *options.values(),
        "registers",
        registers,
        "spills",
        stack,
    )
