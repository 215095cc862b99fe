"""CuPy's functions, ufuncs and array operators, built from the allow-list."""

import functools

import numpy as np

from tests.fake_gpu.stand_in import allowed, unordered
from tests.fake_gpu.stand_in.array import (
    SCALARS,
    compute,
    ndarray,
    require_operand,
    update,
    upload,
)
from tests.fake_gpu.stand_in.dlpack import from_array_interface
from tests.fake_gpu.stand_in.machine import POISON, machine


def _poisoned(make):
    def function(*arguments, **keywords):
        result = make(*arguments, **keywords)
        result[...] = np.full(result.itemsize, POISON, np.uint8).view(result.dtype)[0]
        return result

    return function


def _stable(sort):
    def function(a, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        return sort(a, axis, "stable")

    return function


def _searchsorted(a, v, side="left", sorter=None):
    if not isinstance(v, np.ndarray | int | float):
        raise NotImplementedError("Only python scalars or ndarrays are supported for v")
    return np.searchsorted(a, v, side, sorter)


# Where NumPy's function of the same name would be too forgiving.
_STRICTER = {
    "argsort": _stable(np.argsort),
    "bincount": unordered.bincount,
    "cumsum": unordered.cumsum,
    "empty": _poisoned(np.empty),
    "empty_like": _poisoned(np.empty_like),
    "searchsorted": _searchsorted,
    "sort": _stable(np.sort),
}


def _check_argument(function_name, parameter, value):
    items = value if parameter == "@tup" else [value]
    if parameter[0] in "@%":
        accepted = (ndarray, type(None), *(SCALARS if parameter[0] == "%" else ()))
        valid = all(isinstance(item, accepted) for item in items)
    else:
        valid = not isinstance(value, ndarray)
    if not valid:
        name = parameter.lstrip("@%")
        raise TypeError(f"Unsupported type {type(value)} for {name} of cupy.{function_name}")


def _use_cublas(operands):
    if any(isinstance(x, ndarray) and x.dtype.kind in "fc" for x in operands):
        machine().require_library("cublas")
        machine().refuse_in_capture("cuBLAS calls cannot be captured")


def _make_function(name, signature):
    parameters = {parameter.lstrip("@%"): parameter for parameter in signature.split()}
    on_host = _STRICTER.get(name) or getattr(np, name)

    def function(*arguments, **keywords):
        if len(arguments) > len(parameters) or not keywords.keys() <= parameters.keys():
            raise TypeError(f"cupy.{name} takes only ({', '.join(parameters)})")
        given = dict(zip(parameters, arguments, strict=False)) | keywords
        for parameter, value in given.items():
            _check_argument(name, parameters[parameter], value)
        if name in allowed.SYNCING or (name == "where" and len(given) == 1):
            machine().sync(name)
        if name in allowed.USING_CUBLAS:
            _use_cublas(arguments)
        if name in ("copyto", "fill_diagonal") or given.get("out") is not None:
            update(on_host, *arguments, **keywords)
            return given.get("out")
        return compute(on_host, *arguments, keep_order="order" in parameters, **keywords)

    function.__name__ = name
    return function


class ufunc:
    def __init__(self, name):
        self.__name__ = name
        self._ufunc = getattr(np, name)

    def __call__(self, *operands, out=None, dtype=None, casting="same_kind"):
        if len(operands) == self._ufunc.nin + 1:
            *operands, out = operands
        for operand in operands:
            require_operand(operand)
        if out is None:
            return compute(self._flushed, *operands, dtype=dtype, casting=casting)
        _check_argument(self.__name__, "@out", out)
        update(self._flushed, *operands, out=out, dtype=dtype, casting=casting)
        return out

    def _flushed(self, *operands, **keywords):
        """CuPy compiles its own kernels with flush-to-zero too."""
        result = self._ufunc(*operands, **keywords)
        if isinstance(result, tuple) or result.dtype != np.float32:
            return result
        result = np.asarray(result)
        result[np.abs(result) < np.finfo(np.float32).tiny] *= 0
        return result

    def at(self, a, indices, b):
        dtypes = allowed.SCATTER_DTYPES.get(self.__name__)
        if dtypes is None:
            raise NotImplementedError(f"`cupy_{self.__name__}.at` is not supported yet")
        _check_argument(f"{self.__name__}.at", "@a", a)
        require_operand(b)
        if a.dtype.name not in dtypes:
            raise TypeError(f"cupy.{self.__name__}.at only supports {', '.join(dtypes)}")
        update(unordered.scatter, self._ufunc.at, a, indices, b)


def einsum(subscripts, *operands, dtype=None, optimize=False):
    for operand in operands:
        require_operand(operand)
    if len(operands) > 1:
        _use_cublas(operands)
    return compute(np.einsum, subscripts, *operands, dtype=dtype, optimize=optimize)


def asarray(a, dtype=None, order=None, *, copy=None, blocking=False):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        a = from_array_interface(a)
    if isinstance(a, list | tuple) and a and all(isinstance(item, ndarray) for item in a):
        a = FUNCTIONS["stack"](a)
    if isinstance(a, ndarray):
        if a.device.id != machine().card().id:
            a = a.copy(order or "K")
        return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=bool(copy))
    if copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    host = np.asarray(a, dtype, order)  # so a conversion happens before the upload
    return upload(host.astype(host.dtype.newbyteorder("="), copy=False))


def array(obj, dtype=None, copy=True, order="K", *, blocking=False):
    return asarray(obj, dtype, order, copy=copy)


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return a.get(stream, order, out) if isinstance(a, ndarray) else np.asarray(a, order=order)


def astype(x, dtype, /, *, copy=True):
    _check_argument("astype", "@x", x)
    return x.astype(dtype, copy=copy)


def result_type(*arrays_and_dtypes):
    return np.result_type(*(x.dtype if isinstance(x, ndarray) else x for x in arrays_and_dtypes))


FUNCTIONS = {
    **{name: _make_function(name, signature) for name, signature in allowed.FUNCTIONS.items()},
    **{name: ufunc(name) for name in allowed.UFUNCS},
    **{f.__name__: f for f in (array, asarray, asnumpy, astype, einsum, result_type)},
}

_ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{"floordiv": "floor_divide", "mod": "remainder", "matmul": "matmul"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
    **{"lshift": "left_shift", "rshift": "right_shift"},
}
_OTHER_OPERATORS = {
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal"},
    **{"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"},
}


def _forward(function, self, /, *arguments, **keywords):
    return function(self, *arguments, **keywords)


def _reflected(function, self, other):
    return function(other, self)


def _in_place(function, self, other):
    return function(self, other, out=self)


def _add_method(method_name, call, function_name):
    bound = functools.partial(call, FUNCTIONS[function_name])
    setattr(ndarray, method_name, lambda *arguments, **keywords: bound(*arguments, **keywords))


def _dispatch(name, arguments, keywords):
    """NumPy hands its own functions to CuPy when they meet a device array."""
    return FUNCTIONS[name](*arguments, **keywords) if name in FUNCTIONS else NotImplemented


def _array_ufunc(self, numpy_ufunc, method, *inputs, **keywords):
    if "out" in keywords:
        (keywords["out"],) = keywords["out"]
    name = numpy_ufunc.__name__ if method == "__call__" else None
    return _dispatch(name, inputs, keywords)


def _array_function(self, numpy_function, types, arguments, keywords):
    if numpy_function in (np.ndim, np.shape):
        return numpy_function(self._host)
    return _dispatch(numpy_function.__name__, arguments, keywords)


def _complete_ndarray():
    for name in allowed.METHODS:
        _add_method(name, _forward, name)
    for symbol, name in (_ARITHMETIC | _OTHER_OPERATORS).items():
        _add_method(f"__{symbol}__", _forward, name)
    for symbol, name in _ARITHMETIC.items():
        _add_method(f"__r{symbol}__", _reflected, name)
        _add_method(f"__i{symbol}__", _in_place, name)
    ndarray.__array_ufunc__ = _array_ufunc
    ndarray.__array_function__ = _array_function


_complete_ndarray()
