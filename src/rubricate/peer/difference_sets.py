"""Modular Sidon sets: offsets whose pairwise differences are distinct modulo n.

Two cyclic shifts of such a set share at most one element, so the shifts form a square-free design.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, islice, permutations
from math import gcd

import numpy as np

MAX_RANDOM_ATTEMPTS = 20
MAX_RULERS = 200


def count_plane_points(order: int) -> int:
    """Return the number of points in a projective plane of the given order."""
    return order**2 + order + 1


def is_plane_order(order: int) -> bool:
    """Return whether `order` is 1 or a prime power, the orders with a known construction."""
    return order == 1 or (order > 1 and _factor_prime_power(order) is not None)


@cache
def build_singer_difference_set(order: int) -> tuple[int, ...]:
    """Return one line of the cyclic projective plane of a prime-power order.

    Its points are the cosets on which a maximal-length linear recurrence over the prime field
    is zero.
    """
    if order == 1 or (factorization := _factor_prime_power(order)) is None:
        return (0, 1)
    prime, exponent = factorization
    degree, point_count = 3 * exponent, count_plane_points(order)
    rng = np.random.default_rng(order)
    while True:
        coefficients = rng.integers(prime, size=degree).tolist()
        terms = [0] * (degree - 1) + [1]
        while len(terms) < point_count * exponent:
            terms.append(sum(map(int.__mul__, coefficients, terms[-degree:])) % prime)
        offsets = np.flatnonzero(~np.reshape(terms, (exponent, point_count)).any(axis=0)).tolist()
        if len(offsets) == order + 1 and _is_sidon_set(offsets, point_count):
            return tuple(offsets)


def find_sidon_set(modulus: int, size: int, rng: np.random.Generator) -> list[int] | None:
    """Search for a Sidon set whose shifts form a connected graph. Return None on failure."""
    if modulus < count_plane_points(size - 1):
        return None
    # In a large class, random offsets give a smaller graph diameter than a Golomb ruler.
    for _ in range(MAX_RANDOM_ATTEMPTS):
        offsets = [0]
        for candidate in rng.choice(modulus, min(modulus, 20 * size), replace=False).tolist():
            if _is_sidon_set([*offsets, candidate], modulus):
                offsets.append(candidate)
            if len(offsets) == size:
                break
        if len(offsets) == size and gcd(modulus, *offsets) == 1:
            return offsets
    return find_golomb_ruler(modulus, size)


def find_golomb_ruler(modulus: int, size: int) -> list[int] | None:
    """Return the shortest generated ruler that is a connected Sidon set modulo `modulus`."""
    valid_rulers = (
        ruler
        for ruler in _list_golomb_rulers(size)
        if ruler[-1] < modulus and gcd(modulus, *ruler) == 1 and _is_sidon_set(ruler, modulus)
    )
    return next(valid_rulers, None)


def _factor_prime_power(number: int) -> tuple[int, int] | None:
    """Return (prime, exponent), or None if `number` is not a prime power."""
    prime = next(divisor for divisor in range(2, number + 1) if number % divisor == 0)
    return next(((prime, power) for power in range(1, number) if prime**power == number), None)


def _is_sidon_set(offsets: Sequence[int], modulus: int) -> bool:
    differences = [(a - b) % modulus for a, b in permutations(offsets, 2)]
    return len({0, *differences}) == len(differences) + 1


@cache
def _list_golomb_rulers(size: int) -> list[list[int]]:
    rulers = sorted(set(_iter_golomb_rulers(size)), key=lambda ruler: (ruler[-1], ruler))
    return [list(ruler) for ruler in rulers[:MAX_RULERS]]


def _iter_golomb_rulers(size: int) -> Iterator[tuple[int, ...]]:
    """Yield each cyclic window of `size` elements of the three smallest eligible Singer sets."""
    for order in islice(filter(is_plane_order, count(size - 1)), 3):
        point_count = count_plane_points(order)
        singer_set = build_singer_difference_set(order)
        for multiplier in (m for m in range(1, point_count // 2 + 1) if gcd(m, point_count) == 1):
            offsets = sorted(offset * multiplier % point_count for offset in singer_set)
            two_periods = offsets + [offset + point_count for offset in offsets]
            for index, origin in enumerate(offsets):
                yield tuple(offset - origin for offset in two_periods[index : index + size])
