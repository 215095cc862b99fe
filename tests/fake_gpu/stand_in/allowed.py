"""The names that the stand-in offers. Add one only after finding it, as written, in CuPy 14.

A signature lists CuPy's parameters in order. `@` marks a device array (or several), and `%` a
device array or a scalar. Any other parameter is a host value.
"""

# ruff: noqa: SIM905 (as list literals, these names would take a line each)

_REDUCE = "@a axis @out keepdims"
_ACCUMULATE = "@a axis dtype @out keepdims"

FUNCTIONS = {
    **dict.fromkeys(["empty", "ones", "zeros"], "shape dtype order"),
    **dict.fromkeys(["empty_like", "ones_like", "zeros_like"], "@a dtype order subok shape"),
    **dict.fromkeys(["all", "amax", "amin", "any", "max", "min"], _REDUCE),
    **dict.fromkeys(["argmax", "argmin", "mean", "prod", "sum"], _ACCUMULATE),
    **dict.fromkeys(["std", "var"], "@a axis dtype @out ddof keepdims"),
    **dict.fromkeys(["argsort", "sort"], "@a axis kind"),
    **dict.fromkeys(["argpartition", "partition"], "@a kth axis"),
    **dict.fromkeys(["argwhere", "flatnonzero", "nonzero"], "@a"),
    **dict.fromkeys(["concatenate", "stack"], "@tup axis @out dtype"),
    **dict.fromkeys(["hstack", "vstack"], "@tup dtype"),
    **dict.fromkeys(["count_nonzero", "expand_dims", "flip", "squeeze"], "@a axis"),
    **dict.fromkeys(["copy", "ravel"], "@a order"),
    **dict.fromkeys(["dot", "outer"], "@a @b @out"),
    **dict.fromkeys(["allclose", "isclose"], "%a %b rtol atol equal_nan"),
    "arange": "start stop step dtype",
    "array_equal": "@a1 @a2 equal_nan",
    "ascontiguousarray": "@a dtype",
    "bincount": "@x @weights minlength",
    "broadcast_to": "@array shape",
    "clip": "@a %a_min %a_max @out",
    "copyto": "@dst %src casting @where",
    "cumsum": "@a axis dtype @out",
    "diag": "@v k",
    "diagonal": "@a offset axis1 axis2",
    "diff": "@a n axis %prepend %append",
    "eye": "N M k dtype order",
    "fill_diagonal": "@a %val",
    "full": "shape %fill_value dtype order",
    "full_like": "@a %fill_value dtype order",
    "isin": "@element @test_elements assume_unique invert",
    "linspace": "start stop num endpoint retstep dtype",
    "matmul": "@x1 @x2 @out",
    "median": "@a axis @out overwrite_input keepdims",
    "moveaxis": "@a source destination",
    "nan_to_num": "@x copy nan posinf neginf",
    "repeat": "@a repeats axis",
    "reshape": "@a shape order",
    "roll": "@a shift axis",
    "round": "@a decimals @out",
    "searchsorted": "@a %v side @sorter",
    "swapaxes": "@a axis1 axis2",
    "take": "@a %indices axis @out",
    "take_along_axis": "@a @indices axis",
    "tile": "@A reps",
    "trace": "@a offset axis1 axis2 dtype",
    "transpose": "@a axes",
    "unique": "@ar return_index return_inverse return_counts axis",
    "where": "@condition %x %y",
}

# Their results' sizes depend on the data, so the host must wait to learn them.
SYNCING = {"argwhere", "bincount", "flatnonzero", "nonzero", "unique"}
USING_CUBLAS = {"dot", "einsum", "matmul"}

# Functions that are also methods of an array, with the same parameters.
METHODS = """
    all any argmax argmin argpartition argsort clip cumsum diagonal dot max mean min nonzero prod
    ravel repeat round searchsorted squeeze std sum swapaxes take trace var
""".split()

UFUNCS = """
    abs absolute add bitwise_and bitwise_or bitwise_xor ceil copysign divide equal exp exp2 floor
    floor_divide fmax fmin frexp greater greater_equal hypot invert isfinite isinf isnan ldexp
    left_shift less less_equal log log1p log2 logical_and logical_not logical_or logical_xor
    maximum minimum mod multiply negative nextafter not_equal positive power reciprocal remainder
    right_shift rint sign signbit sqrt square subtract true_divide trunc
""".split()

# The dtypes that ufunc.at takes: it is built on CUDA's atomics.
_ATOMIC = ("int32", "int64", "uint32", "uint64", "float32", "float64")
SCATTER_DTYPES = {"add": (*_ATOMIC, "float16"), "maximum": _ATOMIC, "minimum": _ATOMIC}

# CuPy takes these from NumPy as they are.
FROM_NUMPY = """
    bool_ dtype finfo float16 float32 float64 floating iinfo inf int8 int16 int32 int64 integer
    intp issubdtype nan newaxis pi promote_types uint8 uint16 uint32 uint64
""".split()
