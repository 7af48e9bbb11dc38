"""Linear layers in 16-bit integers, for CPUs that have AVX2 and nothing wider.

Such CPUs have no half-precision arithmetic, and 8 bits are too few for CLIP. But one instruction,
`vpmaddwd`, multiplies and adds twice as many 16-bit integers as a float32 instruction does floats.
Torch has no kernel for it, so the inner loop is here, compiled by numba.

Each row of the input and of the weights is scaled to a *length* of 32,767. Every entry then fits
16 bits and, by Cauchy-Schwarz, every dot product fits 32: nothing is clipped or calibrated.
"""

from typing import Any

import numba
import numpy as np
import torch
from einops import rearrange
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor, nn

# A tile of the output fills 12 of AVX2's 16 registers, each of which holds 8 sums.
ROWS, COLUMNS, LANES = 6, 16, 8


class Int16Linear(nn.Module):
    """An inference-only, single-threaded `nn.Linear` that releases the GIL."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        outputs, self.inputs = weight.shape
        if outputs % COLUMNS or self.inputs % 2:
            raise ValueError(f"{tuple(weight.shape)} is not a multiple of ({COLUMNS}, 2)")
        values, self.scales = _quantise(weight.detach().float().contiguous().numpy())
        pairs = values[:outputs].view(np.int32)
        self.panels = np.ascontiguousarray(rearrange(pairs, "(n c) k -> n k c", c=COLUMNS))
        self.bias = bias.detach().float().numpy()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(end_dim=-2).contiguous().numpy()
        if rows.shape[1] != self.inputs:
            raise ValueError(f"expected {self.inputs} inputs, got {rows.shape[1]}")
        values, scales = _quantise(rows)
        out = torch.empty(len(values), len(self.bias))
        _multiply(values.view(np.int32), scales, self.panels, self.scales, self.bias, out.numpy())
        return out[: len(rows)].unflatten(0, x.shape[:-1])


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _quantise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return int16 rows, padded with zeros to whole tiles, and what one unit of each is worth."""
    rows, width = x.shape
    values = np.empty((rows + -rows % ROWS, width), np.int16)
    values[rows:] = 0
    scales = np.zeros(len(values), np.float32)
    for row in range(rows):
        squares = np.float32(1e-30)
        for k in range(width):
            squares += x[row, k] * x[row, k]
        scales[row] = np.sqrt(squares) / 32767
        inverse = np.float32(1) / scales[row]
        for k in range(width):
            values[row, k] = np.int32(np.rint(x[row, k] * inverse))
    return values, scales


@numba.njit(nogil=True, cache=True)
def _multiply(
    pairs: np.ndarray,
    row_scales: np.ndarray,
    panels: np.ndarray,
    column_scales: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`. An int32 of `pairs` or `panels` is two neighbouring int16 values."""
    sums = np.empty((ROWS, COLUMNS), np.int32)
    for index in range(len(panels)):
        left = index * COLUMNS
        scale, shift = column_scales[left : left + COLUMNS], bias[left : left + COLUMNS]
        for top in range(0, len(pairs), ROWS):
            _tile(pairs[top:].ctypes, panels[index].ctypes, pairs.shape[1], sums.ctypes)
            for row in range(ROWS):
                target, unit = out[top + row, left : left + COLUMNS], row_scales[top + row]
                for c in range(COLUMNS):
                    target[c] = np.float32(sums[row, c]) * unit * scale[c] + shift[c]


@intrinsic
def _tile(typing: Any, rows: Any, panel: Any, depth: Any, sums: Any) -> Any:
    """sums (ROWS, COLUMNS) = rows (ROWS, depth) @ panel (depth, COLUMNS), over pairs of int16."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        rows, panel, depth, sums = arguments
        rows, panel, sums = (builder.extract_value(array, 0) for array in (rows, panel, sums))
        ints = ir.VectorType(ir.IntType(32), LANES)
        shorts = ir.VectorType(ir.IntType(16), 2 * LANES)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ints, [shorts, shorts]), "llvm.x86.avx2.pmadd.wd"
        )
        number, zeros, halves = depth.type, ints(None), range(0, COLUMNS, LANES)

        def vector_at(array: ir.Value, offset: ir.Value) -> ir.Value:
            return builder.bitcast(builder.gep(array, [offset]), ints.as_pointer())

        totals = {
            (row, half): cgutils.alloca_once_value(builder, zeros)
            for row in range(ROWS)
            for half in halves
        }
        with cgutils.for_range(builder, depth) as loop:
            line = builder.gep(panel, [builder.mul(loop.index, number(COLUMNS))])
            weights = {h: builder.load(vector_at(line, number(h)), align=4) for h in halves}
            for row in range(ROWS):
                offset = builder.add(builder.mul(depth, number(row)), loop.index)
                pair = builder.load(builder.gep(rows, [offset]))
                repeated = builder.shuffle_vector(
                    builder.insert_element(zeros, pair, number(0)), zeros, zeros
                )
                for half in halves:
                    factors = [builder.bitcast(v, shorts) for v in (repeated, weights[half])]
                    total = totals[row, half]
                    product = builder.call(multiply_add, factors)
                    builder.store(builder.add(builder.load(total), product), total)
        for (row, half), total in totals.items():
            target = vector_at(sums, number(row * COLUMNS + half))
            builder.store(builder.load(total), target, align=4)

    return numba.void(rows, panel, depth, sums), generate
