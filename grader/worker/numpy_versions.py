"""Lets code that is right on any numpy from 1.26 on run on whichever is installed.

The tables follow numpy's release notes from 2.0 to 2.6. What is too rare to be worth restoring is recognised
by its error, so that the grade is held.
"""

import builtins
import math
import re
from collections.abc import Callable
from contextlib import suppress
from types import GeneratorType, ModuleType
from typing import Any

import numpy

from . import builtin_types

np: Any = numpy  # half of the names below are unknown to any one version
used: set[str] = set()  # what student code has relied on that this numpy lacks

_RENAMINGS = """
    Inf=inf Infinity=inf infty=inf PINF=inf NaN=nan NAN=nan float_=float64 complex_=complex128 cfloat=complex128
    singlecomplex=complex64 longfloat=longdouble longcomplex=clongdouble clongfloat=clongdouble string_=bytes_
    unicode_=str_ bool8=bool_ int0=intp uint0=uintp product=prod cumproduct=cumprod alltrue=all sometrue=any
    round_=round mat=asmatrix row_stack=vstack trapz=trapezoid trapezoid=trapz bool=bool_ long=int_ ulong=uint
    pow=power concat=concatenate permute_dims=transpose acos=arccos acosh=arccosh asin=arcsin asinh=arcsinh
    atan=arctan atan2=arctan2 atanh=arctanh bitwise_invert=invert bitwise_left_shift=left_shift
    bitwise_right_shift=right_shift unique_values=unique
"""
RENAMED = dict(pair.split("=") for pair in _RENAMINGS.split())
REBUILT: dict[str, Any] = {
    "math": math,
    "NINF": -math.inf,
    "PZERO": 0.0,
    "NZERO": -0.0,
    "issubclass_": issubclass,
    "asfarray": lambda a, dtype=float: np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float),
    "in1d": lambda ar1, *args, **options: np.isin(np.ravel(ar1), *args, **options),
    "msort": lambda a: np.sort(a, axis=0),
    "fastCopyAndTranspose": lambda a: np.transpose(a).copy(),
    "astype": lambda x, dtype, copy=True: x.astype(dtype, copy=copy),
    "matrix_transpose": lambda x: np.swapaxes(x, -1, -2),
    "vecdot": lambda a, b, axis=-1: np.sum(np.conj(a) * b, axis=axis),
    "matvec": lambda a, b: np.einsum("...ij,...j->...i", a, b),
    "vecmat": lambda a, b: np.einsum("...i,...ij->...j", np.conj(a), b),
    "unstack": lambda x, axis=0: tuple(np.moveaxis(x, axis, 0)),
    "cumulative_sum": lambda x, axis=None, dtype=None: np.cumsum(x, axis, dtype),
    "cumulative_prod": lambda x, axis=None, dtype=None: np.cumprod(x, axis, dtype),
    "minmax": lambda a, **options: (np.min(a, **options), np.max(a, **options)),
}
LINALG: dict[str, Any] = {
    "matrix_transpose": REBUILT["matrix_transpose"],
    "vecdot": REBUILT["vecdot"],
    "matmul": np.matmul,
    "outer": np.outer,
    "tensordot": np.tensordot,
    "trace": lambda x, **options: np.trace(x, axis1=-2, axis2=-1, **options),
    "diagonal": lambda x, **options: np.diagonal(x, axis1=-2, axis2=-1, **options),
    "matrix_norm": lambda x, ord="fro", keepdims=False: np.linalg.norm(x, ord, (-2, -1), keepdims),
    "vector_norm": lambda x, ord=2, axis=None: np.linalg.norm(np.ravel(x) if axis is None else x, ord, axis),
}
METHODS: dict[str, Any] = {
    "ptp": lambda array, *args, **options: np.ptp(np.asarray(array), *args, **options),
    "tostring": lambda array, *args, **options: array.tobytes(*args, **options),
    "itemset": lambda array, *args: _set_item(array, *args),
    "mT": REBUILT["matrix_transpose"],
}


def _renaming(function: Callable[..., Any], **names: str | None) -> Callable[..., Any]:
    """Calls with some keywords renamed or, for None, left out."""
    return lambda *args, **options: function(
        *args, **{new: value for old, value in options.items() if (new := names.get(old, old))}
    )


def _as_needed(a: Any, *args: Any, copy: bool | None = None, **options: Any) -> Any:
    return np.array(a, *args, **options) if copy else np.asarray(np.array(a, *args, **options))


# Other versions' meaning of a call, tried when this version refuses it.
SECOND_TRIES: dict[str, Any] = {
    "array": _as_needed,
    "asarray": _as_needed,
    "sum": lambda a, **_: builtins.sum(a) if isinstance(a, GeneratorType) else np.sum(a, **_),
    "nonzero": lambda a: np.nonzero(np.atleast_1d(a)),
    "reshape": lambda a, newshape=None, order="C", shape=None, copy=None: np.reshape(
        np.copy(a) if copy else a, newshape if shape is None else shape, order
    ),
    "clip": lambda a, min=None, max=None, **options: np.clip(a, min, max, **options),
    "sort": lambda a, axis=-1, stable=None: np.sort(a, axis, "stable"),
    "argsort": lambda a, axis=-1, stable=None: np.argsort(a, axis, "stable"),
    "corrcoef": _renaming(np.corrcoef, bias=None, ddof=None),
    "save": _renaming(np.save, fix_imports=None),
    "array2string": _renaming(np.array2string, style=None),
    **{name: _renaming(getattr(np, name), correction="ddof") for name in ("std", "var")},
    **{
        prefix + name: _renaming(getattr(np, prefix + name), interpolation="method")
        for prefix in ("", "nan")
        for name in ("percentile", "quantile")
    },
}
SHADOWING = ("max", "min", "round", "abs", "pow")  # `from numpy import *` brings these only from 2.0 on

# Names that only some versions have, those that 1.24 removed included.
VERSIONED = re.compile(
    r"float|int|object|str|complex|asscalar|(object|str|bytes|void)0|cast|source|lookfor|who|disp|nbytes|compat|"
    r"[gs]eterrobj|set_(numeric_ops|string_function)|recfrom(csv|txt)|\w*sctype\w*|find_common_type|safe_eval|"
    r"deprecate\w*|\w*chararrays?|format_parser|byte_bounds|DataSource|\w+Warning|AxisError|get_array_wrap|"
    r"bitwise_count|isdtype|strings|top_k|unique_(all|counts|inverse)|svdvals|cross|linalg|newbyteorder|device"
)
VERSIONED_ERRORS = re.compile(
    r"only 0-dimensional arrays can be converted|truth value of an empty array|nonzero on 0d arrays|"
    r"to a dtype (is )?not allowed|must be \(arrays of\) 3-dimensional vectors|Unable to avoid copy|"
    r"binary mode of fromstring|data type '(float_|bool8|int0|a)' not understood|Python integer \S+ out of bounds|"
    r"keyword argument '(device|descending|correction|newshape|stable|sorted|rtol|upper|extobj)'"
)


def version_cause(error: BaseException) -> str | None:
    text = f"{error}{error.__cause__}"
    if found := VERSIONED_ERRORS.search(text):
        return f"numpy {np.__version__} refuses what other versions allow ({found[0]})"
    missing = re.match(
        r"(?:(?:module )?'numpy[\w.]*' (?:object )?has no attribute '|`(?:np\.)?|cannot import name ')(\w+)",
        text,
    )
    if missing and "numpy" in text.lower() and VERSIONED.fullmatch(missing[1]):
        return f"numpy {np.__version__} has no {missing[1]}, though other versions do"
    return None


def _noting(what: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        used.add(what)
        return function(*args, **options)

    return call


def _either(what: str, first: Callable[..., Any], second: Callable[..., Any]) -> Any:
    def call(*args: Any, **options: Any) -> Any:
        try:
            return first(*args, **options)
        except (TypeError, ValueError):
            with suppress(Exception):
                result = second(*args, **options)
                used.update(filter(None, [what]))
                return result
            raise

    return staticmethod(call)  # which, like numpy's own, does not become a method in a class


def _other_version(name: str) -> Any:
    if name not in RENAMED and name not in REBUILT:
        return getattr(np, name)
    used.add(f"np.{name}")
    return REBUILT[name] if name in REBUILT else getattr(np, RENAMED[name])


def _set_item(array: Any, *args: Any) -> None:
    *where, value = args
    index = where[0] if len(where) == 1 else tuple(where) or 0
    (array if isinstance(index, tuple) else array.flat)[index] = value


def _item(array: Any) -> Any:
    if array.size != 1:
        raise TypeError("only length-1 arrays can be converted to Python scalars")
    if array.ndim:
        used.add("a one-element array as a number, as in float(a[i])")
    return array.item()


def restore_other_versions() -> tuple[ModuleType, ModuleType]:
    """What students get from `import numpy`, and from `from numpy import *`. Our own numpy stays as it is."""
    version = np.lib.NumpyVersion(np.__version__)
    if version >= "2.3.0":
        builtin_types.set_conversion(np.bool_, "__index__", _noting("a numpy bool as an index", int))
    if version >= "2.4.0":  # float(a[i]), math.exp(a[i]) and b[i, 0] = a[i] all convert inside C code
        builtin_types.set_conversion(np.ndarray, "__int__", lambda array: int(_item(array)))
        builtin_types.set_conversion(np.ndarray, "__float__", lambda array: float(_item(array)))
    for name, function in METHODS.items():
        if not hasattr(np.zeros((1, 1)), name):
            method = _noting(f"an array's {name}", function)
            builtin_types.set_attribute(np.ndarray, name, property(method) if name == "mT" else method)
    for name, function in LINALG.items():
        vars(np.linalg).setdefault(name, _noting(f"np.linalg.{name}", function))
    module, starred = ModuleType("numpy"), ModuleType("numpy")
    vars(module).update(vars(np), __getattr__=_other_version)
    for name, second in SECOND_TRIES.items():
        setattr(module, name, _either(f"np.{name} in that way", getattr(np, name), second))
    others = {name: vars(np).get(RENAMED.get(name, ""), REBUILT.get(name)) for name in [*RENAMED, *REBUILT]}
    offered = {name: getattr(module, name) for name in np.__all__ if name in vars(module)}
    vars(starred).update(others | offered, bool=bool, __getattr__=_other_version)
    for name in SHADOWING:
        setattr(starred, name, _either("", getattr(builtins, name), getattr(module, name)))
    used.clear()
    return module, starred
