"""exp, log, tanh, sin and erf on `Lanes`, to a few units in the last place of either dtype.

Numba has no vector maths library, and a scalar call for each lane makes training 7 times slower.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from math import comb, factorial, frexp, inf, nan, perm, pi

import numpy as np
lazy from numpy.polynomial import chebyshev
lazy from scipy.special import erfcx

from fastnet.catalogue.formula import Values

LN2 = Fraction("0.69314718055994530941723212145817656807550013436")
PI = Fraction("3.14159265358979323846264338327950288419716939938")
ERFC_CENTRE = 3.75


def _polynomial(x: Values, coefficients: Sequence[float]) -> Values:
    result = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return result


def _clamp(x: Values, low: float, high: float) -> Values:
    x = np.where(x < low, low, x)
    return np.where(x > high, high, x)


def _nearest_whole(x: Values) -> Values:
    return x.apply("rint", x)


def _reduce(x: Values, period: Fraction, parts: int) -> tuple[Values, Values]:
    """(r, n) with x = n * period + r. The period goes in short parts, whose products are exact."""
    n = _nearest_whole(x * float(1 / period))
    for _ in range(parts - 1):
        unit = Fraction(2) ** (frexp(period)[1] - x.info.nmant // 2)
        part = round(period / unit) * unit
        x, period = x - n * float(part), period - part
    return x - n * float(period), n


def _exp_parts(x: Values) -> tuple[Values, Values]:
    """(q, n) with e**x = (1 + q) * 2**n."""
    r, n = _reduce(x, LN2, parts=2)
    series = [1 / factorial(k) for k in range(2, 8 if x.single else 14)]
    return r + r * r * _polynomial(r, series), n


def exp(x: Values) -> Values:
    q, n = _exp_parts(_clamp(x, -104, 89) if x.single else _clamp(x, -746, 710))
    half = _nearest_whole(n * 0.5)  # in two factors, to overflow and underflow at the true limits
    scale = half.power_of_two()
    return (q * scale + scale) * (n - half).power_of_two()


def expm1(x: Values) -> Values:
    q, n = _exp_parts(_clamp(x, -40, 89 if x.single else 710))
    half_scale = (n - 1).power_of_two()
    return 2 * (half_scale * q + (half_scale - 0.5))


def tanh(x: Values) -> Values:
    """(e**2x - 1) / (e**2x + 1) in one division, from e**2r = (even + odd) / (even - odd)."""
    r, n = _reduce(np.where(abs(x) > 20, 20, abs(x)), LN2 / 2, parts=1)
    degree = 3 if x.single else 6
    pade = [2**k * comb(degree, k) / perm(2 * degree, k) for k in range(degree + 1)]
    even, odd = _polynomial(r * r, pade[::2]), r * _polynomial(r * r, pade[1::2])
    grown = (n.power_of_two() - 1) * (even + odd) + (odd + odd)
    return x.apply("copysign", grown / (grown + 2 * (even - odd)), x)


def log(x: Values) -> Values:
    m, n = x.split()
    s = (m - 1) / (m + 1)
    series = [2 / (2 * k + 1) for k in range(5 if x.single else 11)]
    result = n * float(LN2) + s * _polynomial(s * s, series)
    return np.where(x > 0, np.where(x < inf, result, x), np.where(x == 0, -inf, nan))


def log1p(x: Values) -> Values:
    rounded = 1 + x
    lost = x - (rounded - 1)
    return log(rounded) + np.where(abs(x) < 1, lost / rounded, 0)


def _wave(x: Values, first_power: int) -> Values:
    """sin for power 1 and cos for 0. In float32 the phase is good up to |x| of about 1e5."""
    r, n = _reduce(x, PI, parts=3)
    r = _clamp(r, -2, 2)
    powers = range(first_power, 13 if x.single else 23, 2)
    even = _polynomial(r * r, [(-1) ** (k // 2) / factorial(k) for k in powers])
    value = even * r if first_power else even
    return np.where(_nearest_whole(n * 0.5) == n * 0.5, value, -value)


def sin(x: Values) -> Values:
    return _wave(x, 1)


def cos(x: Values) -> Values:
    return _wave(x, 0)


@cache
def _erfc_coefficients(degree: int) -> list[float]:
    """(y + c) * exp(y**2) * erfc(y) as a polynomial in t = (y - c) / (y + c)."""
    t, powers = chebyshev.chebpts1(400), np.zeros(degree + 1)
    shifted = 2 * ERFC_CENTRE / (1 - t)
    for _ in range(2):  # the second fit removes the round-off of the first
        missing = shifted * erfcx(shifted - ERFC_CENTRE) - _polynomial(t, powers.tolist())
        powers += chebyshev.cheb2poly(chebyshev.chebfit(t, missing, degree))
    return powers.tolist()


def erfc(x: Values) -> Values:
    r = 1 / (abs(x) + ERFC_CENTRE)
    scaled = _polynomial(1 - 2 * ERFC_CENTRE * r, _erfc_coefficients(10 if x.single else 22))
    tail = scaled * r * exp(-(x * x))
    return np.where(x < 0, 2 - tail, tail)


def erf(x: Values) -> Values:
    terms = range(6 if x.single else 13)
    series = [2 / pi**0.5 * (-1) ** k / (factorial(k) * (2 * k + 1)) for k in terms]
    return np.where(abs(x) < 0.5, x * _polynomial(x * x, series), 1 - erfc(x))
