"""Write a function in LLVM's intermediate form, compile it and load it.

Arithmetic is on vectors that hold one double for each of several points, their lanes. So nothing is
left to an automatic vectoriser, and no fast-math flag is set.
"""

import ctypes
import itertools
import mmap
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir

from symgeom.codegen import disk_cache

DOUBLE, INTEGER, BOOLEAN = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
WORD = 8
"""The bytes of a double, an integer or an address. Addresses are integers here."""

REGISTER = 8 if binding.get_host_cpu_features().get("avx512f") else 4
"""The doubles in one vector register. Narrower processors split the vectors further."""

_INDEX = ir.IntType(32)
_HAS_JIT_LINK = sys.platform != "win32"  # it keeps code and constants close to each other
_compiling = threading.Lock()
_names = map("kernel{}".format, itertools.count())

if sys.platform != "win32":  # a child would inherit the lock, but not the thread that holds it
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def _operator(for_doubles: str | None, for_integers: str | None, reflected: bool = False) -> Any:
    def apply(self: "Value", other: "Value | float") -> "Value":
        operands = self.raw, self.code.constant(other, self.raw.type).raw
        build = getattr(self.code.builder, str(for_doubles if self.is_real else for_integers))
        return Value(self.code, build(*operands[:: -1 if reflected else 1]))

    return apply


def _comparison(sign: str) -> Any:
    def compare(self: "Value", other: "Value | float") -> "Value":
        builder = self.code.builder
        real = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        build = real if self.is_real else builder.icmp_signed
        return Value(self.code, build(sign, self.raw, self.code.constant(other, self.raw.type).raw))

    return compare


class Value:
    """A number or a vector in a function that is being written. Its operators add instructions."""

    def __init__(self, code: "Code", raw: ir.Value) -> None:
        self.code, self.raw = code, raw
        self.is_real = getattr(raw.type, "element", raw.type) == DOUBLE

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv", None), _operator("fdiv", None, reflected=True)
    __and__ = __rand__ = _operator(None, "and_")
    __or__ = __ror__ = _operator(None, "or_")
    __lshift__, __rshift__ = _operator(None, "shl"), _operator(None, "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ["<", "<=", ">", ">="])
    __eq__, __ne__ = map(_comparison, ["==", "!="])

    def __neg__(self) -> "Value":
        return Value(self.code, self.code.builder.fneg(self.raw))

    def __invert__(self) -> "Value":
        return self == 0

    def reinterpreted(self) -> "Value":
        """Return the bits of a vector of doubles as integers, or the reverse."""
        other = ir.VectorType(INTEGER if self.is_real else DOUBLE, self.code.lanes)
        return Value(self.code, self.code.builder.bitcast(self.raw, other))

    def split(self) -> list["Value"]:
        """Return the lanes of a vector."""
        extract = self.code.builder.extract_element
        return [Value(self.code, extract(self.raw, INTEGER(k))) for k in range(self.code.lanes)]

    def sum(self) -> "Value":
        """Return the sum of the lanes, taken in halves."""
        builder, total, width = self.code.builder, self.raw, self.code.lanes
        while width := width // 2:
            halves = (ir.VectorType(_INDEX, width)([*range(k, k + width)]) for k in (0, width))
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return Value(self.code, builder.extract_element(total, INTEGER(0)))

    def all(self) -> "Value":
        """Return whether a condition holds in every lane."""
        return (
            Value(self.code, self.code.builder.bitcast(self.raw, ir.IntType(self.code.lanes))) == -1
        )


class Variable:
    """A value that loops may change."""

    def __init__(self, first: Value) -> None:
        self._code = first.code
        with self._code.builder.goto_entry_block():
            self._slot = self._code.builder.alloca(first.raw.type)
        self.set(first)

    def get(self) -> Value:
        """Return the present value."""
        return Value(self._code, self._code.builder.load(self._slot))

    def set(self, value: Value) -> None:
        """Replace the value."""
        self._code.builder.store(value.raw, self._slot)


class Strided(NamedTuple):
    """A matrix in memory. Its strides, `down` and `across`, are in bytes."""

    data: Value
    rows: Value
    columns: Value
    down: Value
    across: Value

    def at(self, row: Value | int, column: Value | int) -> Value:
        """Return the address of an entry."""
        return self.data + self.down * row + self.across * column


class Code:
    """A function of `arity` integers or addresses, which returns one."""

    def __init__(self, lanes: int, arity: int) -> None:
        self.lanes, self.vector_type = lanes, ir.VectorType(DOUBLE, lanes)
        signature = ir.FunctionType(INTEGER, [INTEGER] * arity)
        function = ir.Function(ir.Module(), signature, "kernel")
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Value(self, argument) for argument in function.args]
        self._exits: list[ir.Block] = []

    def constant(self, value: Value | float, kind: ir.Type = INTEGER) -> Value:
        """Return a Python number as a value of this type, and a `Value` as it is."""
        return value if isinstance(value, Value) else Value(self, ir.Constant(kind, value))

    def vector(self, value: Value | float) -> Value:
        """Return a Python float or truth value in every lane, and a `Value` as it is."""
        kind = ir.VectorType(BOOLEAN, self.lanes) if isinstance(value, bool) else self.vector_type
        return self.constant(value, kind)

    def joined(self, lanes: Sequence[Value]) -> Value:
        """Return the vector of so many numbers."""
        vector = ir.Constant(ir.VectorType(lanes[0].raw.type, self.lanes), ir.Undefined)
        for k, lane in enumerate(lanes):
            vector = self.builder.insert_element(vector, lane.raw, INTEGER(k))
        return Value(self, vector)

    def repeated(self, number: Value) -> Value:
        """Return a number in every lane."""
        first, zeros = self.joined([number]).raw, ir.VectorType(_INDEX, self.lanes)(0)
        return Value(self, self.builder.shuffle_vector(first, first, zeros))

    def select(self, condition: Value, a: Value | float, b: Value | float) -> Value:
        """Return `a` where the condition holds, and `b` elsewhere."""
        kind = next((v.raw.type for v in (a, b) if isinstance(v, Value)), self.vector_type)
        choices = (self.constant(v, kind).raw for v in (a, b))
        return Value(self, self.builder.select(condition.raw, *choices))

    def least(self, a: Value, b: Value | int) -> Value:
        """Return the smaller of two integers."""
        return self.select(a < b, a, b)

    def call(self, function: str | Value, *args: Value) -> Value:
        """Call a function by its name or its address. The result has the type of the arguments."""
        raws, module = [arg.raw for arg in args], self.builder.module
        signature = ir.FunctionType(raws[0].type, [raw.type for raw in raws])
        if isinstance(function, Value):
            callee = self.builder.inttoptr(function.raw, signature.as_pointer())
        else:
            callee = module.globals.get(function) or ir.Function(module, signature, function)
        return Value(self, self.builder.call(callee, raws))

    def load(self, address: Value, kind: ir.Type | None = None) -> Value:
        """Return the vector, or the value of another type, at an address."""
        pointer = self.builder.inttoptr(address.raw, (kind or self.vector_type).as_pointer())
        return Value(self, self.builder.load(pointer, align=1))

    def store(self, address: Value, value: Value) -> None:
        """Write a value to an address."""
        pointer = self.builder.inttoptr(address.raw, value.raw.type.as_pointer())
        self.builder.store(value.raw, pointer, align=1)

    def buffer(self, vectors: int) -> Value:
        """Return the address of room on the stack."""
        with self.builder.goto_entry_block():
            room = self.builder.alloca(self.vector_type, vectors)
        return Value(self, self.builder.ptrtoint(room, INTEGER))

    def matrix(self, array: Value, axes: int = 2) -> Strided:
        """Return the layout of a NumPy array, from its C structure. A vector is one column."""
        fields = array + object.__basicsize__
        data, shape, strides = (self.load(fields + WORD * k, INTEGER) for k in (0, 2, 3))
        pairs = (
            self.load(pair + WORD * k, INTEGER) if k < axes else self.constant(1)
            for pair in (shape, strides)
            for k in (0, 1)
        )
        return Strided(data, *pairs)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Repeat the enclosed instructions for each number of a range."""
        builder, counter = self.builder, Variable(self.constant(start))
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(((number := counter.get()) < stop).raw, body, after)
        builder.position_at_end(body)
        self._exits.append(after)
        yield number
        counter.set(number + step)
        builder.branch(test)
        builder.position_at_end(self._exits.pop())

    def break_if(self, condition: Value) -> None:
        """Leave the innermost loop."""
        self.builder.cbranch(
            condition.raw, self._exits[-1], rest := self.builder.append_basic_block()
        )
        self.builder.position_at_end(rest)

    def when(self, condition: Value) -> Any:
        """Return a context whose instructions run only if the condition holds."""
        return self.builder.if_then(condition.raw)


class Compiled:
    """Machine code, which stays in memory as long as this object does."""

    def __init__(self, image: bytes) -> None:
        builder = binding.JITLibraryBuilder().add_object_img(image).add_current_process()
        self._library = builder.export_symbol("kernel").link(_linker(), next(_names))
        self.address: int = self._library["kernel"]

    def as_function(self, *argument_types: Any) -> Callable[..., None]:
        """Return it as a Python function, which releases the interpreter lock."""
        function = ctypes.CFUNCTYPE(None, *argument_types)(self.address)
        function.code = self  # type: ignore[attr-defined]
        return function


@lru_cache(maxsize=2048)
def compiled(
    write: Callable[..., Value | None], arity: int, lanes: int, *details: Hashable
) -> Compiled:
    """Return the function that ``write(code, *details)`` writes, from the disk if it is there."""
    description = repr((write.__name__, arity, lanes, details))
    with _compiling:
        key = disk_cache.key_of(description + _toolchain())
        if image := disk_cache.read(key):
            with suppress(RuntimeError):
                return Compiled(image)
        result = write(code := Code(lanes, arity), *details)
        code.builder.ret(INTEGER(0) if result is None else result.raw)
        disk_cache.write(key, image := _machine_code(code.builder.module))
        return Compiled(image)


@cache
def try_out() -> None:
    """Compile, load and run a function that needs all that any other does, or raise."""
    if sys.implementation.name != "cpython" or ctypes.sizeof(ctypes.c_void_p) != WORD:
        raise RuntimeError("arrays can be read only in a 64-bit CPython")
    if sys.platform == "linux":  # where SELinux or systemd forbid new code, LLVM would abort
        mmap.mmap(-1, 1, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC).close()
    compiled(_write_trial, 1, REGISTER).as_function(ctypes.py_object)(value := np.array([4.0]))
    if round(value[0]) != 6:
        raise RuntimeError(f"it gave {value[0]} for the factorial of 3")


def _write_trial(code: Code) -> None:
    """It reads an array, calls the C library, and takes so much stack that Windows probes it."""
    entry, room = code.matrix(code.arguments[0], axes=1).data, code.buffer(256)
    code.store(room, code.load(entry, DOUBLE))
    code.store(entry, code.call("tgamma", code.load(room, DOUBLE)))


def _machine_code(source: ir.Module) -> bytes:
    module, machine = binding.parse_assembly(str(source)), _machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()  # a full pipeline would double the time
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    return machine.emit_object(module)


def _processor() -> dict[str, str]:
    return {
        "cpu": binding.get_host_cpu_name(),
        "features": binding.get_host_cpu_features().flatten(),
    }


@cache
def _toolchain() -> str:
    """The head of an object, which precedes an array's fields, is longer in some Pythons."""
    target = binding.get_process_triple(), _processor(), object.__basicsize__
    return repr((target, binding.llvm_version_info))


@cache
def _machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    model = "small" if _HAS_JIT_LINK else "jitdefault"
    return target.create_target_machine(**_processor(), reloc="pic", codemodel=model, jit=True)


@cache
def _linker() -> Any:
    return binding.create_lljit_compiler(_machine(), use_jit_link=_HAS_JIT_LINK)
