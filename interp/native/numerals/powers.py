"""Powers of ten, as binary fractions of 128 bits that are rounded up."""

from collections.abc import Iterator

from interp.lowering import Table, below, inline
from interp.lowering.intrinsics import high_product

LOWEST, HIGHEST = -292, 324  # all that writing a double needs
FRACTION_BITS = 52  # of a double
HIDDEN_BIT = 1 << FRACTION_BITS
BIAS = 1023 + FRACTION_BITS  # of the exponent, when the significand is taken as a whole number


@inline
def binary_exponent(power: int) -> int:
    """The floor of log2(10 ** power)."""
    return power * 1741647 >> 19


def _significands() -> Iterator[int]:
    for power in range(LOWEST, HIGHEST + 1):
        shift = 127 - binary_exponent(power)
        above, under = 10 ** max(power, 0) << max(shift, 0), 10 ** max(-power, 0) << max(-shift, 0)
        yield from divmod(-(-above // under), 2**64)


SIGNIFICANDS = Table(_significands)  # the high word of each, and then the low
TENS = Table(lambda: (10**power for power in range(19)))


@inline
def product_middle(word: int, power: int) -> int:
    """The second of the three words of `word` times the power's significand."""
    significand = SIGNIFICANDS + 2 * (power - LOWEST)
    return word * significand[0] + high_product(word, significand[1])


@inline
def product_top(word: int, power: int) -> int:
    high = SIGNIFICANDS[2 * (power - LOWEST)]
    return high_product(word, high) + int(below(product_middle(word, power), word * high))
