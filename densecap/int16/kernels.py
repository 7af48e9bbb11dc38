"""Torch has no kernels for 16-bit integers, so these are built with llvmlite, in milliseconds.

Every element of every array is four bytes. A kernel's threads share numbered pieces of work.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

import torch
from llvmlite import binding, ir
from torch import Tensor

# A tile of the output fills 12 of AVX2's 16 registers, each of which holds 8 sums.
ROWS, COLUMNS, LANES = 6, 16, 8
_BLOCK = 16 * ROWS  # rows that stay in the cache while the weights pass
_UNROLLED = 2
_ROWS_TO_QUANTISE = 16  # in a piece of work

INDEX, INT, FLOAT, POINTER = ir.IntType(64), ir.IntType(32), ir.FloatType(), ir.PointerType()
INTS, FLOATS = ir.VectorType(INT, LANES), ir.VectorType(FLOAT, LANES)
SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)


def run(kernel: str, arrays: Sequence[Tensor], sizes: Sequence[int]) -> None:
    """On torch's own threads, since those of another pool would compete with them."""
    values = [0, *(array.data_ptr() for array in arrays), *sizes]  # after the count of pieces taken
    arguments, function = (ctypes.c_int64 * len(values))(*values), _compile()[1][kernel]
    if parallel := torch_threads():
        parallel(function, arguments, torch.get_num_threads(), 0)
    else:
        function(arguments)


@cache
def torch_threads() -> Any:
    """OpenMP's call that runs a function on every thread, where torch is linked to GNU's."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


@cache
def _compile() -> tuple[binding.ExecutionEngine, dict[str, Any]]:
    """The kernels, and the engine that owns their machine code."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    module, kernels = ir.Module(), {"quantise": _quantise, "multiply": _multiply}
    for name, write in kernels.items():
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER]), name)
        write(_Builder(function.append_basic_block()))
    machine = binding.Target.from_default_triple().create_target_machine(cpu="haswell", opt=3)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    return engine, {name: signature(engine.get_function_address(name)) for name in kernels}


def _quantise(code: _Builder) -> None:
    """`x` is (rows, width) floats, and `pairs` (rows, width / 2)."""
    x, pairs, scales, rows, width = code.arguments(arrays=3, sizes=2)

    def row(number: ir.Value) -> None:
        first = code.mul(number, width)

        def add_squares(k: ir.Value, total: ir.Value) -> list[ir.Value]:
            values = code.read(FLOATS, code.at(x, first, k))
            return [code.fadd(total, code.fmul(values, values))]

        (squares,) = code.loop(width, LANES, add_squares, [FLOATS(None)])
        total = code.intrinsic("vector.reduce.fadd.v8f32", FLOAT, FLOAT(0), squares)
        scale = code.fdiv(code.intrinsic("sqrt.f32", FLOAT, total), FLOAT(32767))
        code.store(code.fadd(scale, FLOAT(1e-30)), place := code.at(scales, number))
        factor = code.fdiv(FLOATS([1] * LANES), code.repeat(FLOATS, place))

        def write(k: ir.Value) -> None:
            values = code.fmul(code.read(FLOATS, code.at(x, first, k)), factor)
            whole = code.intrinsic("x86.avx.cvt.ps2dq.256", INTS, values)
            target = code.at(pairs, code.lshr(code.add(first, k), INDEX(1)))
            code.store(code.trunc(whole, ir.VectorType(ir.IntType(16), LANES)), target, align=4)

        code.loop(width, LANES, write)

    def piece(number: ir.Value) -> None:
        top, count = code.part(rows, number, _ROWS_TO_QUANTISE)
        code.loop(count, 1, lambda offset: row(code.add(top, offset)))

    code.share(code.parts(rows, _ROWS_TO_QUANTISE), piece)


def _multiply(code: _Builder) -> None:
    """out = (pairs @ panels) * row_scales * column_scales + bias, a tile at a time.

    `pairs` is (rows, depth), `panels` (columns / COLUMNS, depth, COLUMNS), `out` (rows, columns).
    """
    *arrays, rows, depth, columns = code.arguments(arrays=6, sizes=3)
    pairs, row_scales, panels, column_scales, bias, out = arrays
    cells = [(INDEX(row), INDEX(half)) for row in range(ROWS) for half in range(0, COLUMNS, LANES)]

    def tile(top: ir.Value, left: ir.Value) -> None:
        panel, block = code.at(panels, code.mul(left, depth)), code.at(pairs, code.mul(top, depth))

        def accumulate(first: ir.Value, *sums: ir.Value) -> list[ir.Value]:
            updated, strip = list(sums), code.at(panel, code.mul(first, INDEX(COLUMNS)))
            for k, (cell, (row, half)) in product(range(_UNROLLED), enumerate(cells)):
                inputs = code.repeat(SHORTS, code.at(block, code.mul(row, depth), first, INDEX(k)))
                weights = code.read(SHORTS, code.at(strip, INDEX(k * COLUMNS), half))
                products = code.intrinsic("x86.avx2.pmadd.wd", INTS, inputs, weights)
                updated[cell] = code.add(updated[cell], products)
            return updated

        sums = code.loop(depth, _UNROLLED, accumulate, [INTS(None)] * len(cells))
        for (row, half), total in zip(cells, sums, strict=True):
            y = code.sitofp(total, FLOATS)
            y = code.fmul(y, code.repeat(FLOATS, code.at(row_scales, top, row)))
            y = code.fmul(y, code.read(FLOATS, code.at(column_scales, left, half)))
            y = code.fadd(y, code.read(FLOATS, code.at(bias, left, half)))
            code.store(y, code.at(out, code.mul(code.add(top, row), columns), left, half), align=4)

    across = code.parts(columns, 4 * COLUMNS)

    def piece(number: ir.Value) -> None:
        top, height = code.part(rows, code.udiv(number, across), _BLOCK)
        left, width = code.part(columns, code.urem(number, across), 4 * COLUMNS)

        def panel(column: ir.Value) -> None:
            code.loop(height, ROWS, lambda row: tile(code.add(top, row), code.add(left, column)))

        code.loop(width, COLUMNS, panel)

    code.share(code.mul(code.parts(rows, _BLOCK), across), piece)


class _Builder(ir.IRBuilder):
    def arguments(self, arrays: int, sizes: int) -> list[ir.Value]:
        (given,), kinds = self.function.args, [POINTER] * arrays + [INDEX] * sizes
        return [self.read(kind, self.at(given, INDEX(2 * n))) for n, kind in enumerate(kinds, 1)]

    def share(self, count: ir.Value, body: Callable[[ir.Value], None]) -> None:
        """Do those of `count` pieces that no other thread takes first, and return."""
        self.branch(again := self.append_basic_block())
        self.position_at_end(again)
        number = self.atomic_rmw("add", self.function.args[0], INDEX(1), "monotonic")
        with self.if_then(self.icmp_signed(">=", number, count)):
            self.ret_void()
        body(number)
        self.branch(again)

    def parts(self, total: ir.Value, size: int) -> ir.Value:
        return self.udiv(self.add(total, INDEX(size - 1)), INDEX(size))

    def part(self, total: ir.Value, number: ir.Value, size: int) -> tuple[ir.Value, ir.Value]:
        """Where it begins, and its size."""
        first = self.mul(number, INDEX(size))
        return first, self.intrinsic("umin.i64", INDEX, self.sub(total, first), INDEX(size))

    def intrinsic(self, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        signature, name = ir.FunctionType(result, [value.type for value in values]), f"llvm.{name}"
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return self.call(function, values)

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
