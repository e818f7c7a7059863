"""Eight float32 values that kernels treat as one number.

Numba vectorises long loops, but the model's are short: eight signals of a feature, a few dozen
prototypes. This type makes each operation on eight of them one LLVM vector instruction.
Arithmetic mixes lanes and numbers freely, and a comparison gives 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 8
Emit = Callable[..., Any]  # Takes an LLVM builder and vectors, and returns the result.


class Lanes:
    """For annotations. Only compiled code ever holds one."""

    def __add__(self, other: "Lanes | float") -> "Lanes":
        raise NotImplementedError

    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
    __lt__ = __gt__ = __add__


_intrinsic: Callable[..., Any] = extending.intrinsic  # Callers do not pass the first argument.
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(32), WIDTH)
_ONE, _OCTAVE = 127 << 23, 1 << 23  # The bits of 1.0, and what doubling a float adds to its bits.


class LanesType(types.Type):
    pass


_LANES = LanesType("lanes")
extending.register_model(LanesType)(
    lambda manager, type_: extending.models.PrimitiveModel(manager, type_, _VECTOR)
)


def _vector(context: Any, builder: Any, type_: Any, value: Any) -> Any:
    """Lanes as they are; a number in every lane; or eight numbers, one in each."""
    if type_ == _LANES:
        return value
    if isinstance(type_, types.Tuple | types.UniTuple):
        numbers = list(zip(cgutils.unpack_tuple(builder, value), type_.types, strict=True))
    else:
        numbers = [(value, type_)] * WIDTH
    vector = _VECTOR(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(
            vector, context.cast(builder, *number, types.float32), cgutils.int32_t(lane)
        )
    return vector


def _lowering(emit: Emit) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(_vector(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
        )

    return lower


def _unary(emit: Emit, result: Any = _LANES) -> Any:
    return _intrinsic(lambda _, a: (result(a), _lowering(emit)))


def _binary(emit: Emit) -> Any:
    return _intrinsic(lambda _, a, b: (_LANES(a, b), _lowering(emit)))


def _call(name: str) -> Emit:
    def emit(builder: Any, vector: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v8f32"), [vector]
        )

    return emit


def _arithmetic(instruction: str) -> Emit:
    return lambda builder, a, b: getattr(builder, instruction)(a, b)


def _comparison(symbol: str) -> Emit:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(symbol, a, b), _VECTOR)


def _choice(symbol: str) -> Emit:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _reduction(combine: Emit) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (4, 2, 1):
            partners = ir.VectorType(cgutils.int32_t, WIDTH)([lane ^ distance for lane in range(WIDTH)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, cgutils.int32_t(0))

    return _unary(emit, types.float32)


def _log2(builder: Any, vector: Any) -> Any:
    bits = builder.sub(builder.bitcast(vector, _BITS), _BITS([_ONE] * WIDTH))
    return builder.fmul(builder.sitofp(bits, _VECTOR), _VECTOR([1 / _OCTAVE] * WIDTH))


def _exp2(builder: Any, vector: Any) -> Any:
    bits = builder.fptosi(builder.fmul(vector, _VECTOR([float(_OCTAVE)] * WIDTH)), _BITS)
    return builder.bitcast(builder.add(bits, _BITS([_ONE] * WIDTH)), _VECTOR)


def _overload(symbols: tuple[Any, ...], emit: Emit) -> None:
    for symbol in symbols:
        extending.type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
        for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            extending.lower_builtin(symbol, *operands)(_lowering(emit))


_overload((operator.add, operator.iadd), _arithmetic("fadd"))
_overload((operator.sub, operator.isub), _arithmetic("fsub"))
_overload((operator.mul, operator.imul), _arithmetic("fmul"))
_overload((operator.truediv,), _arithmetic("fdiv"))
_overload((operator.gt,), _comparison(">"))
_overload((operator.lt,), _comparison("<"))

lanes = _unary(lambda _, vector: vector)
sqrt = _unary(_call("sqrt"))
magnitude = _unary(_call("fabs"))
# Exact at powers of two and straight in between, so within 9%. Each undoes the other.
log2, exp2 = _unary(_log2), _unary(_exp2)
first = _unary(lambda builder, vector: builder.extract_element(vector, cgutils.int32_t(0)), types.float32)
larger = _binary(_choice(">"))
smaller = _binary(_choice("<"))
total = _reduction(_arithmetic("fadd"))
largest = _reduction(_choice(">"))
smallest = _reduction(_choice("<"))


@_intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    def emit(builder: Any, chosen: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", chosen, _VECTOR(None)), a, b)

    return _LANES(condition, yes, no), _lowering(emit)


@_intrinsic
def pushed(_: Any, values: Any, value: Any) -> Any:
    """Each lane moved up by one, with a number in the first."""
    order = ir.VectorType(cgutils.int32_t, WIDTH)([WIDTH, *range(WIDTH - 1)])
    return _LANES(values, value), _lowering(lambda builder, a, b: builder.shuffle_vector(a, b, order))


@_intrinsic
def clipped(_: Any, value: Any, limit: Any) -> Any:
    """One number, kept within a limit either side of 0."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, limit = arguments
        return _choice(">")(builder, _choice("<")(builder, value, limit), builder.fneg(limit))

    return types.float64(types.float64, types.float64), lower


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Eight values of a contiguous float32 array, from a flat position."""
    return _LANES(array, types.intp), lambda *site: site[1].load(_address(*site), align=4)


@_intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _LANES), lower
