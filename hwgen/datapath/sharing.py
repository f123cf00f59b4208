"""Find the additions that sums have in common, constant multiples included.

Each factor is written in signed binary digits, so a sum is a set of shifted operands. The pair that occurs most
often, at any shift and in any sum, becomes a new operand; and so on until no pair occurs twice.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

Digits = dict[tuple[int, int], int]  # (operand, shift) -> 1 or -1
_MOST_DIGITS = 160  # of one sum that are paired up, since the work grows with their square
Pair = tuple[int, int, int, int]  # a, b, shift, sign: the value a + sign * (b << shift)


def signed_digits(factor: int) -> Iterator[tuple[int, int]]:
    """The fewest (shift, sign) that add up to `factor`. Three is 2 + 1 and not 4 - 1, which is wider."""
    shift = 0
    while factor:
        if factor & 1:
            sign = factor // 3 if abs(factor) == 3 else 2 - (factor & 3)
            yield shift, sign
            factor -= sign
        factor >>= 1
        shift += 1


def _pair(first: tuple[int, int], second: tuple[int, int], sign: int) -> Pair:
    (a, a_shift), (b, b_shift) = sorted((first, second), key=lambda digit: (digit[1], digit[0]))
    return a, b, b_shift - a_shift, sign


def share_pairs(sums: Sequence[Digits], operands: int) -> list[Pair]:
    """Rewrites `sums` in place. The nth pair returned defines operand number `operands + n`."""
    occurrences = Counter(operand for digits in sums for operand, _ in digits)
    counts: Counter[Pair] = Counter()
    holders: dict[int, set[int]] = defaultdict(set)
    ranking: list[tuple[int, int, Pair]] = []
    shareable: list[Digits] = [{} for _ in sums]

    def add(n: int, digit: tuple[int, int], sign: int) -> None:
        for other, other_sign in shareable[n].items():
            pair = _pair(digit, other, sign * other_sign)
            counts[pair] += 1
            if counts[pair] > 1:
                heapq.heappush(ranking, (-counts[pair], pair[2], pair))
        shareable[n][digit] = sums[n][digit] = sign
        holders[digit[0]].add(n)

    def remove(n: int, digit: tuple[int, int]) -> None:
        sign = shareable[n].pop(digit)
        del sums[n][digit]
        for other, other_sign in shareable[n].items():
            counts[_pair(digit, other, sign * other_sign)] -= 1

    for n, digits in enumerate(sums):
        for digit, sign in list(digits.items()):
            if occurrences[digit[0]] > 1 and len(shareable[n]) < _MOST_DIGITS:
                add(n, digit, sign)

    found: list[Pair] = []
    while ranking:
        count, shift, pair = heapq.heappop(ranking)
        if -count != counts[pair]:
            if 1 < counts[pair] < -count:
                heapq.heappush(ranking, (-counts[pair], shift, pair))
            continue
        a, b, _, sign = pair
        for n in sorted(holders[a] & holders[b]):
            for low in sorted(digit for digit in shareable[n] if digit[0] == a):
                high, low_sign = (b, low[1] + shift), shareable[n].get(low)
                if low_sign and shareable[n].get(high) == sign * low_sign:
                    remove(n, low)
                    remove(n, high)
                    add(n, (operands + len(found), low[1]), low_sign)
        found.append(pair)
    return found
