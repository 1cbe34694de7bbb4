"""Thresholds that a statistic crosses, at any time at all, with probability at most alpha under the null.

Each is a function `(time, alpha) -> threshold`. Time counts pairs, except for the linear-time MMD, whose time
is its sum of squares. Both arguments may be traced.
"""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_ZETA_1_4, _ZETA_2, _ZETA_3 = 3.1055472779775815, math.pi**2 / 6, 1.2020569031595942
_LIL_SCALE = 0.85


def darling_robbins(pairs: Array, alpha: ArrayLike) -> Array:
    """For KS: spend `alpha / (t (t + 1))` at pair t on the reflection bound for two samples of equal size."""
    return jnp.sqrt((pairs + 1) * (jnp.log(2 * pairs * (pairs + 1)) - jnp.log(alpha))) / pairs


def darling_robbins_dkw(pairs: Array, alpha: ArrayLike) -> Array:
    """For KS: the same spending on the Dvoretzky-Kiefer-Wolfowitz bound for each sample. About 1.4 times wider."""
    return jnp.sqrt(2 * (jnp.log(4 * pairs * (pairs + 1)) - jnp.log(alpha)) / pairs)


def howard_ramdas(pairs: Array, alpha: ArrayLike) -> Array:
    """For KS: an iterated-logarithm band round each sample, begun at the first pair at which it could reject."""
    constant = lil_constant(alpha / 2)
    return 2 * lil_band(pairs, constant, start=jnp.ceil(4 * _LIL_SCALE**2 * constant))


def lil_band(size: Array, constant: ArrayLike, start: ArrayLike) -> Array:
    """Howard and Ramdas's bound on the error of one empirical distribution function, from `start` points on."""
    width = _LIL_SCALE * jnp.sqrt((jnp.log1p(jnp.log(size / start)) + constant) / size)
    return jnp.where(size >= start, width, jnp.inf)


def lil_constant(error: ArrayLike) -> Array:
    """The least constant with which `lil_band` fails with probability at most `error`."""
    surprises, constants = _lil_table().copy()  # JAX remembers the precision in which it first saw an array
    return jnp.interp(-jnp.log(error), surprises, constants, right=jnp.inf)


@functools.cache
def _lil_table() -> np.ndarray:
    """Minus the log of the failure probability for a range of constants, each at its best epoch ratio; and those."""
    constants, ratios = np.geomspace(5, 200, 600)[:, None], 1 + np.geomspace(1e-6, 0.4, 1500)
    rates = 2 / ratios * (_LIL_SCALE - np.sqrt(2 * (ratios - 1) / constants)) ** 2
    epochs = 1 + 1 / (np.maximum(rates - 1, 1e-300) * np.log(ratios))
    return np.stack([np.max(rates * constants - np.log(4 * epochs), axis=1), constants[:, 0]])


def manole_ramdas_ks(pairs: Array, alpha: ArrayLike) -> Array:
    """For KS: the null mean plus McDiarmid's deviation, renewed whenever the count doubles."""
    size, surprise = _doubling_epoch(pairs, alpha)
    return jnp.sqrt(jnp.pi * (size + 1)) / size + jnp.sqrt(surprise / size)


def manole_ramdas_mmd(pairs: Array, alpha: ArrayLike) -> Array:
    """For the MMD of a kernel within [0, 1], by the same argument."""
    size, surprise = _doubling_epoch(pairs, alpha)
    return jnp.sqrt(2 / size) * (1 + jnp.sqrt(surprise))


def _doubling_epoch(pairs: Array, alpha: ArrayLike) -> tuple[Array, Array]:
    """The last power of two, and minus the log of its share of alpha."""
    mantissa, exponent = jnp.frexp(pairs)  # log2 can round to the wrong side of a power of two
    return pairs / (2 * mantissa), jnp.log(exponent * (exponent + 1.0)).astype(pairs.dtype) - jnp.log(alpha)


def manole_ramdas_ks_published(pairs: Array, alpha: ArrayLike) -> Array:
    """For KS, with the constants that Shekhar and Ramdas's code takes from the paper. About twice as wide."""
    surprise = 1 + 3 * jnp.log(2 * jnp.log2(pairs)) + math.log(_ZETA_2 - _ZETA_3) - jnp.log(alpha)
    return jnp.where(pairs >= 2, 2 * (math.sqrt(math.pi) + jnp.sqrt(surprise)) / jnp.sqrt(pairs), jnp.inf)


def manole_ramdas_mmd_published(pairs: Array, alpha: ArrayLike) -> Array:
    """For the MMD, likewise. Three to four times as wide."""
    surprise = jnp.log(4 * _ZETA_2 * jnp.log2(pairs) ** 2) - jnp.log(alpha)
    return jnp.where(pairs >= 2, 4 * jnp.sqrt(2 / pairs) * (1 + jnp.sqrt(surprise)), jnp.inf)


def normal_mixture(squares: Array, alpha: ArrayLike) -> Array:
    """For a sum of symmetric terms: Robbins's half-normal mixture of `exp(s sum - s² squares / 2)` over s > 0.

    At alpha = 0.05 it is below `stitched` for sums of squares from 2 to 100,000.
    """
    return jnp.sqrt(2 * (squares + 1) * jnp.log1p(jnp.sqrt(squares + 1) / (2 * alpha)))


def stitched(squares: Array, alpha: ArrayLike) -> Array:
    """For a sum of symmetric terms: the iterated-logarithm boundary of Howard, Ramdas, McAuliffe and Sekhon."""
    squares = jnp.maximum(squares, 1)
    surprise = 1.4 * jnp.log(jnp.log2(2 * squares)) + math.log(_ZETA_1_4) - jnp.log(alpha)
    return (2**0.25 + 2**-0.25) * jnp.sqrt(squares * surprise / 2)
