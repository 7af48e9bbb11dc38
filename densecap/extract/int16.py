"""Linear layers in 16-bit integers, for CPUs that have AVX2 and nothing wider.

Such CPUs have no half-precision arithmetic, and 8 bits are too few for CLIP. But one instruction,
`vpmaddwd`, multiplies and adds twice as many 16-bit integers as a float32 instruction does floats.
Torch has no kernel for it, so the loop is built here with llvmlite, in a few milliseconds.

Each row of the input and of the weights is scaled to a *length* of 32,767. Every entry then fits
16 bits and, by Cauchy-Schwarz, every dot product fits 32: nothing is clipped or calibrated.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache

import torch
import torch.nn.functional as F
from einops import rearrange
from llvmlite import binding, ir
from torch import Tensor, nn

# A tile of the output fills 12 of AVX2's 16 registers, each of which holds 8 sums.
ROWS, COLUMNS, LANES = 6, 16, 8

INDEX, INT, POINTER = ir.IntType(64), ir.IntType(32), ir.PointerType()
INTS, FLOATS = ir.VectorType(INT, LANES), ir.VectorType(ir.FloatType(), LANES)
SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)


class Int16Linear(nn.Module):
    """An inference-only, single-threaded `nn.Linear` that releases the GIL."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.outputs, self.inputs = weight.shape
        if self.outputs % COLUMNS or self.inputs % 2 or bias.shape != (self.outputs,):
            raise ValueError(f"cannot pack weights {tuple(weight.shape)}, bias {tuple(bias.shape)}")
        pairs, self.scales = _quantise(weight.detach().float())
        self.panels = rearrange(pairs[: self.outputs], "(n c) k -> n k c", c=COLUMNS).contiguous()
        self.bias = bias.detach().to(torch.float32, copy=True).contiguous()
        self.multiply = _compile()[1]

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self.inputs or not x.numel() or not x.is_cpu:
            raise ValueError(f"expected rows of {self.inputs} on the CPU, got {tuple(x.shape)}")
        rows = x.flatten(end_dim=-2).float()
        pairs, scales = _quantise(rows)
        out = rows.new_empty(len(pairs), self.outputs)
        arrays = (pairs, scales, self.panels, self.scales, self.bias, out)
        self.multiply(*(array.data_ptr() for array in arrays), *pairs.shape, self.outputs)
        return out[: len(rows)].unflatten(0, x.shape[:-1])


def _quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    """Rows padded to whole tiles, two int16 to an int32, and what a unit of each is worth."""
    scales = (x.norm(dim=1) / 32767).clamp(min=1e-30)
    values = torch.empty(len(x) + -len(x) % ROWS, x.shape[1], dtype=torch.int16)
    values[: len(x)] = (x * scales.reciprocal()[:, None]).round_()
    values[len(x) :] = 0
    return values.view(torch.int32), F.pad(scales, (0, len(values) - len(x)))


@cache
def _compile() -> tuple[binding.ExecutionEngine, Callable[..., None]]:
    """The kernel, and the engine that owns its machine code."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(cpu="haswell", opt=3)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(_kernel())), machine)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6, *[ctypes.c_int64] * 3)
    return engine, signature(engine.get_function_address("multiply"))


def _kernel() -> ir.Module:
    """out = (pairs @ panels) * row_scales * column_scales + bias, a tile at a time.

    `pairs` is (rows, depth), `panels` (columns / COLUMNS, depth, COLUMNS), `out` (rows, columns).
    Every element of every array is four bytes. A panel stays in the cache while the rows pass.
    """
    module = ir.Module()
    pmaddwd = ir.Function(module, ir.FunctionType(INTS, [SHORTS] * 2), "llvm.x86.avx2.pmadd.wd")
    signature = ir.FunctionType(ir.VoidType(), [POINTER] * 6 + [INDEX] * 3)
    function = ir.Function(module, signature, "multiply")
    pairs, row_scales, panels, column_scales, bias, out, rows, depth, columns = function.args
    code = _Builder(function.append_basic_block())
    cells = [(INDEX(row), INDEX(half)) for row in range(ROWS) for half in range(0, COLUMNS, LANES)]

    def tile(top: ir.Value, left: ir.Value) -> None:
        panel, block = code.at(panels, code.mul(left, depth)), code.at(pairs, code.mul(top, depth))

        def accumulate(k: ir.Value, *sums: ir.Value) -> list[ir.Value]:
            updated = []
            for (row, half), total in zip(cells, sums, strict=True):
                inputs = code.repeat(SHORTS, code.at(block, code.mul(row, depth), k))
                weights = code.read(SHORTS, code.at(panel, code.mul(k, INDEX(COLUMNS)), half))
                updated.append(code.add(total, code.call(pmaddwd, [inputs, weights])))
            return updated

        sums = code.loop(depth, 1, accumulate, [INTS(None)] * len(cells))
        for (row, half), total in zip(cells, sums, strict=True):
            y = code.sitofp(total, FLOATS)
            y = code.fmul(y, code.repeat(FLOATS, code.at(row_scales, top, row)))
            y = code.fmul(y, code.read(FLOATS, code.at(column_scales, left, half)))
            y = code.fadd(y, code.read(FLOATS, code.at(bias, left, half)))
            code.store(y, code.at(out, code.mul(code.add(top, row), columns), left, half), align=4)

    code.loop(columns, COLUMNS, lambda left: code.loop(rows, ROWS, lambda top: tile(top, left)))
    code.ret_void()
    return module


class _Builder(ir.IRBuilder):
    def at(self, array: ir.Value, *offsets: ir.Value) -> ir.Value:
        for offset in offsets:
            array = self.gep(array, [offset], source_etype=INT)
        return array

    def read(self, kind: ir.Type, address: ir.Value) -> ir.Value:
        return self.load(address, typ=kind, align=4)

    def repeat(self, kind: ir.Type, address: ir.Value) -> ir.Value:
        """A register filled with copies of the four bytes at `address`."""
        first = self.insert_element(INTS(None), self.read(INT, address), INT(0))
        return self.bitcast(self.shuffle_vector(first, first, INTS(None)), kind)

    def loop(
        self,
        stop: ir.Value,
        step: int,
        body: Callable[..., Sequence[ir.Value] | None],
        initial: Sequence[ir.Value] = (),
    ) -> Sequence[ir.Value]:
        """`for i in range(0, stop, step): state = body(i, *state)`, for a `stop` above 0."""
        before, inside, after = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(inside)
        self.position_at_end(inside)
        starts = [INDEX(0), *initial]
        variables = [self.phi(start.type) for start in starts]
        state = body(*variables) or ()
        index = self.add(variables[0], INDEX(step))
        for variable, start, update in zip(variables, starts, [index, *state], strict=True):
            variable.add_incoming(start, before)
            variable.add_incoming(update, self.block)
        self.cbranch(self.icmp_signed("<", index, stop), inside, after)
        self.position_at_end(after)
        return state
