"""Each function writes backwards from `end`, and gives the start of its text."""

from interp.lowering import U8, U16, Ptr, Table, address, below, inline, libc, native
from interp.lowering.intrinsics import bits_of, unsigned_shift
from interp.native.numerals.powers import (
    BIAS,
    FRACTION_BITS,
    HIDDEN_BIT,
    TENS,
    binary_exponent,
    product_middle,
    product_top,
)

LONGEST_NUMERAL = 32
PAIRS = Table(lambda: (int.from_bytes(b"%02d" % pair, "little") for pair in range(100)))


@inline
def write_byte(end: Ptr[U8], byte: int) -> Ptr[U8]:
    end[-1] = byte
    return end + -1


@inline
def write_pair(end: Ptr[U8], pair: int) -> Ptr[U8]:
    Ptr[U16](address(end))[-1] = PAIRS[pair]
    return end + -2


@inline
def write_word(end: Ptr[U8], word: str) -> Ptr[U8]:
    start = end + -libc.strlen(word)
    libc.memmove(address(start), address(word), libc.strlen(word))
    return start


@inline
def write_sign(end: Ptr[U8], signed: int) -> Ptr[U8]:
    return write_byte(end, ord("-")) if signed < 0 else end


@native
def write_decimal(end: Ptr[U8], digits: int, places: int) -> Ptr[U8]:
    """`digits`, which isn't negative, divided by 10 ** `places`."""
    digits = max(digits, 0)  # which lets LLVM divide it as unsigned
    if places:
        for _ in range(places >> 1):
            end, digits = write_pair(end, digits % 100), digits // 100
        if places & 1:
            end, digits = write_byte(end, ord("0") + digits % 10), digits // 10
        end = write_byte(end, ord("."))
    while digits >= 100:
        end, digits = write_pair(end, digits % 100), digits // 100
    return write_pair(end, digits) + int(digits < 10)


@native
def write_integer(end: Ptr[U8], integer: int) -> Ptr[U8]:
    if integer >= 0:
        return write_decimal(end, integer, 0)
    end = write_byte(end, ord("0") - integer % 10)  # apart, since the lowest has no negation
    return write_sign(write_decimal(end, -(integer // 10), 0) if integer <= -10 else end, integer)


@native
def write_double(end: Ptr[U8], number: float) -> Ptr[U8]:
    size = libc.fabs(number)
    if size < 1e15 and float(int(size)) == size:
        end = write_decimal(end, int(size), 0)
    elif size <= 1.7976931348623157e308:
        end = write_shortest(end, bits_of(size))
    elif size == size:
        end = write_word(end, "inf")
    else:
        return write_word(end, "nan")
    return write_sign(end, bits_of(number))


@inline
def scaled(word: int, power: int) -> int:
    """Rounded to odd, so that it compares with an even number as the exact product would."""
    return product_top(word, power) | int(below(1, product_middle(word, power)))


@native
def write_shortest(end: Ptr[U8], bits: int) -> Ptr[U8]:
    """The fewest digits that read back as this positive double, and of those the nearest.

    This is Giulietti's Schubfach. Scaled by the right power of ten, the numbers that round to the
    double include at least one whole number, and at most one multiple of ten.
    """
    fraction, biased = bits & HIDDEN_BIT - 1, unsigned_shift(bits, FRACTION_BITS)
    significand, exponent = fraction | HIDDEN_BIT if biased else fraction, max(biased, 1) - BIAS
    lopsided = int(fraction == 0 and biased > 1)  # the gap below a power of two is narrow
    power = exponent * 1262611 - lopsided * 524031 >> 22  # the floor of log10 of the range's width
    shift, odd = exponent + binary_exponent(-power) + 1, significand & 1
    # These three count quarters.
    lowest = scaled(4 * significand - 2 + lopsided << shift, -power) + odd
    exact = scaled(4 * significand << shift, -power)
    highest = scaled(4 * significand + 2 << shift, -power) - odd
    digits, tens = exact >> 2, highest // 40
    if 40 * tens >= lowest:
        return write_scaled(end, tens, power + 1)
    nearer_above = (exact & 3) + (digits & 1) > 2
    goes_up = 4 * digits < lowest or (nearer_above and 4 * digits + 4 <= highest)
    return write_scaled(end, digits + int(goes_up), power)


@native
def write_scaled(end: Ptr[U8], digits: int, power: int) -> Ptr[U8]:
    """`digits` times 10 ** `power`, with an exponent if it is very large or small."""
    while digits % 10_000 == 0:
        digits, power = digits // 10_000, power + 4
    while digits % 10 == 0:
        digits, power = digits // 10, power + 1
    count = 17
    while digits < TENS[count - 1]:
        count -= 1
    exponent = power + count - 1
    if -4 <= exponent < 21:
        for _ in range(power):
            end = write_byte(end, ord("0"))
        return write_decimal(end, digits, max(-power, 0))
    size = max(exponent, -exponent)
    end = write_pair(end, size) if size < 100 else write_decimal(end, size, 0)
    end = write_byte(write_byte(end, ord("-") if exponent < 0 else ord("+")), ord("e"))
    return write_decimal(end, digits, count - 1)


@native
def write_fixed(end: Ptr[U8], number: float, places: int) -> Ptr[U8]:
    """As C's `%.*f` does, or null if that has more digits than a double holds exactly."""
    scale, size = float(TENS[min(places, 18)]), libc.fabs(number)
    product = size * scale
    if places > 18 or not product < float(HIDDEN_BIT):
        return Ptr[U8](0)
    digits = int(product)
    excess = product - float(digits) - 0.5
    if excess == 0.0:  # it may be a tie only because the product was rounded
        excess = libc.fma(size, scale, -product)
    digits += digits & 1 if excess == 0.0 else int(excess > 0.0)
    return write_sign(write_decimal(end, digits, places), bits_of(number))
