"""FarmHash's Fingerprint64 (Pike, 2014) and SipHash-2-4 (Aumasson and Bernstein, 2012), on Python integers."""

_WORD = 2**64
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _read(data: bytes, start: int, size: int = 8) -> int:
    """Read a little-endian integer of `size` bytes. A negative `start` counts from the end."""
    start %= max(len(data), 1)
    return int.from_bytes(data[start : start + size], "little")


def _rotate_right(word: int, bits: int) -> int:
    word %= _WORD
    return (word >> bits | word << 64 - bits) % _WORD


def _shift_mix(word: int) -> int:
    word %= _WORD
    return word ^ word >> 47


def _hash_pair(one: int, other: int, factor: int) -> int:
    """Mix two words into one: FarmHash's HashLen16."""
    return _shift_mix((other ^ _shift_mix((one ^ other) * factor)) * factor) * factor % _WORD


def _up_to_16(data: bytes, factor: int) -> int:
    size = len(data)
    if size >= 8:
        first, last = _read(data, 0) + _K2, _read(data, -8)
        return _hash_pair(_rotate_right(last, 37) * factor + first, (_rotate_right(first, 25) + last) * factor, factor)
    if size >= 4:
        return _hash_pair(size + 8 * _read(data, 0, 4), _read(data, -4, 4), factor)
    if size:
        return _shift_mix((data[0] + 256 * data[size // 2]) * _K2 ^ (size + 4 * data[-1]) * _K0) * _K2 % _WORD
    return _K2


def _up_to_64(data: bytes, factor: int) -> int:
    def four_words(a: int, b: int, c: int, d: int, addend: int) -> tuple[int, int]:
        total = _rotate_right(a + b, 43) + _rotate_right(c, 30) + d
        return total, _hash_pair(total, a + _rotate_right(b + addend, 18) + c, factor)

    first = _read(data, 0) * (_K1 if len(data) <= 32 else _K2)
    total, hashed = four_words(first, _read(data, 8), _read(data, -8) * factor, _read(data, -16) * _K2, _K2)
    if len(data) <= 32:
        return hashed
    late, later = (total + _read(data, -32)) * factor, (hashed + _read(data, -24)) * factor
    return four_words(_read(data, 16) * factor, _read(data, 24), late, later, first)[1]


def _half_block(words: list[int], one: int, other: int) -> tuple[int, int]:
    """Mix four words with two seeds: FarmHash's WeakHashLen32WithSeeds."""
    start = one + words[0]
    total = start + words[1] + words[2]
    return (total + words[3]) % _WORD, (
        _rotate_right(other + start + words[3], 21) + _rotate_right(total, 44) + start
    ) % _WORD


def _over_64(data: bytes) -> int:
    x, y = 81 * _K2 + _read(data, 0), 81 * _K1 + 113
    z = _shift_mix(y * _K2 + 113) * _K2
    v0 = v1 = w0 = w1 = 0
    starts = [*range(0, len(data) - 64, 64), -64]
    factor, weight = _K1, 1
    for start in starts:
        if start < 0:
            factor, weight = _K1 + 2 * (z % 256), 9
            w0 += (len(data) - 1) % 64
            v0 += w0
            w0 += v0
        words = [_read(data, start + offset) for offset in range(0, 64, 8)]
        x = _rotate_right(x + y + v0 + words[1], 37) * factor ^ w1 * weight
        y = _rotate_right(y + v1 + words[6], 42) * factor + v0 * weight + words[5]
        z = _rotate_right(z + w0, 33) * factor
        (v0, v1), (w0, w1) = _half_block(words[:4], v1 * factor, x + w0), _half_block(words[4:], z + w1, y + words[2])
        x, z = z, x
    return _hash_pair(_hash_pair(v0, w0, factor) + _shift_mix(y) * _K0 + z, _hash_pair(v1, w1, factor) + x, factor)


def fingerprint64(data: bytes) -> int:
    if len(data) > 64:
        return _over_64(data)
    return (_up_to_16 if len(data) <= 16 else _up_to_64)(data, _K2 + 2 * len(data))


def sip_hash(data: bytes, key: tuple[int, int]) -> int:
    start = b"somepseudorandomlygeneratedbytes"
    state = [int.from_bytes(start[8 * i : 8 * i + 8], "big") ^ key[i % 2] % _WORD for i in range(4)]

    def rounds(count: int) -> None:
        for target, source, bits, after in [(0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)] * count:
            total = (state[target] + state[source]) % _WORD
            state[source] = _rotate_right(state[source], 64 - bits) ^ total
            state[target] = _rotate_right(total, after)

    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for offset in range(0, len(padded), 8):
        state[3] ^= _read(padded, offset)
        rounds(2)
        state[0] ^= _read(padded, offset)
    state[2] ^= 0xFF
    rounds(4)
    return state[0] ^ state[1] ^ state[2] ^ state[3]
