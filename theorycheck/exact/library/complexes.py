"""Exact complex numbers and arrays, with the few operations that people apply to eigenvalues."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import exact_array
from theorycheck.exact.library.entries import entrywise, filled, only, root, whole


class Complex:
    """A complex scalar or array, as two exact parts of one shape. Whatever it does not list is refused.

    A ``modulus`` may be given, so that two conjugates share one ball and compare as equal in size.
    """

    def __init__(self, real: Any, imag: Any, modulus: Any = None) -> None:
        self.real, self.imag, self._modulus = real, imag, modulus
        self.shape, self.ndim, self.size = real.shape, real.ndim, real.size

    @classmethod
    def of(cls, x: Any) -> "Complex":
        if isinstance(x, cls):
            return x
        x = exact_array(x)
        return cls(x, filled([0] * x.size, x.shape), abs(x))

    @classmethod
    def gathered(cls, entries: list["Complex"], shape: tuple[int, ...]) -> "Complex":
        """An array from a flat list of scalars."""
        real, imag = filled([z.real for z in entries], shape), filled([z.imag for z in entries], shape)
        return cls(real, imag, filled(map(abs, entries), shape))

    def _rearranged(self, move: Callable[[Any], Any]) -> "Complex":
        return Complex(move(self.real), move(self.imag), move(abs(self)))

    def __abs__(self) -> Any:
        if self._modulus is None:
            self._modulus = entrywise(lambda x, y: root(x * x + y * y))(self.real, self.imag)
        return self._modulus.copy()

    def __getitem__(self, index: Any) -> "Complex":
        return self._rearranged(lambda part: part[index])

    def __len__(self) -> int:
        return len(self.real)

    def __iter__(self) -> Iterator["Complex"]:
        return (self[i] for i in range(len(self)))

    @property
    def T(self) -> "Complex":
        return self._rearranged(np.transpose)

    def ravel(self) -> "Complex":
        return self._rearranged(np.ravel)

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag, self._modulus)

    flatten, conj = ravel, conjugate

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag, self._modulus)

    def __add__(self, other: Any) -> "Complex":
        other = Complex.of(other)
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Any) -> "Complex":
        other = Complex.of(other)
        return Complex(self.real - other.real, self.imag - other.imag)

    def __rsub__(self, other: Any) -> "Complex":
        return Complex.of(other) - self

    def __mul__(self, other: Any) -> "Complex":
        z = Complex.of(other)
        return Complex(self.real * z.real - self.imag * z.imag, self.real * z.imag + self.imag * z.real)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "Complex":
        other = Complex.of(other)
        square, product = other.real * other.real + other.imag * other.imag, self * other.conjugate()
        only(np.all(square > 0), "complex division by zero")
        return Complex(product.real / square, product.imag / square)

    def __rtruediv__(self, other: Any) -> "Complex":
        return Complex.of(other) / self

    def __pow__(self, exponent: Any) -> "Complex":
        power = whole(exponent)
        if power < 0:
            return 1 / self**-power
        if power == 0:
            return Complex.of(np.ones(self.shape, dtype=int))
        half = self ** (power // 2)
        return half * half * self if power % 2 else half * half

    def sum(self, axis: Any = None) -> "Complex":
        return Complex(self.real.sum(axis=axis), self.imag.sum(axis=axis))

    def prod(self) -> "Complex":
        return functools.reduce(operator.mul, self.ravel(), Complex.of(1))

    def argsort(self) -> np.ndarray:
        """NumPy's order: by real part, then by imaginary part."""
        only(self.ndim == 1, "sorting a complex matrix")
        return np.array(sorted(range(len(self)), key=lambda i: (self.real[i], self.imag[i])))

    def argmax(self) -> int:
        flat = self.ravel()
        return max(range(len(flat)), key=lambda i: (flat.real[i], flat.imag[i]))

    def max(self) -> "Complex":
        return self.ravel()[self.argmax()]

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise NotExact("this use of a complex number has no exact counterpart")

    __array__ = __bool__ = __float__ = __complex__ = __hash__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        only(method == "__call__", f"{ufunc.__name__}.{method} of complex numbers")
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        only(function in _OPERATIONS, f"{function.__name__} of complex numbers")
        return _OPERATIONS[function](Complex.of(args[0]), *args[1:], **options)


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    np.absolute: abs,
    np.negative: operator.neg,
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.conjugate: Complex.conjugate,
    np.real: lambda z: z.real,
    np.imag: lambda z: z.imag,
    np.sum: Complex.sum,
    np.prod: Complex.prod,
    np.max: Complex.max,
    np.argmax: Complex.argmax,
    np.argsort: Complex.argsort,
    np.sort: lambda z: z[z.argsort()],
    np.sort_complex: lambda z: z[z.argsort()],
}

COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "numpy.real": lambda val: Complex.of(val).real,
    "numpy.imag": lambda val: Complex.of(val).imag,
    "numpy.sort_complex": lambda a: np.sort(a if isinstance(a, Complex) else exact_array(a)),
}
