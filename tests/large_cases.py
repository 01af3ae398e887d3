"""Inputs that reach the threaded and partitioned methods, and NumPy's answers for them."""

import numpy as np

from tests.support import edge_values, random_bits


def _with(values, rng, extras, share):
    chosen = rng.random(len(values)) < share
    values[chosen] = rng.choice(extras, chosen.sum())
    return values


def _dense(rng, dtype, size, spread):
    return (rng.integers(spread, size=size) - spread // 3).astype(dtype)


def _late_burst(rng, dtype, size):
    return np.concatenate(
        [rng.choice(random_bits(rng, dtype, 50), size - size // 4), random_bits(rng, dtype, size // 4)]
    )


def _far_clusters(rng, dtype, size):
    """Groups of about 20 keys that differ only in their lowest bits."""
    bits = rng.choice(random_bits(rng, dtype, size // 20 + 1), size).view(f"u{dtype.itemsize}")
    return (bits ^ rng.integers(2 ** (2 * dtype.itemsize), size=size).astype(bits.dtype)).view(dtype)


DISTRIBUTIONS = {
    "scattered": lambda rng, dtype, size: _with(random_bits(rng, dtype, size), rng, edge_values(dtype), 0.001),
    "a tenth distinct": lambda rng, dtype, size: rng.choice(random_bits(rng, dtype, size // 10), size),
    "few": lambda rng, dtype, size: _with(
        rng.choice(random_bits(rng, dtype, 900), size), rng, edge_values(dtype), 0.01
    ),
    "few, then many": _late_burst,
    "dense": lambda rng, dtype, size: _dense(rng, dtype, size, size),
    "dense and repeated": lambda rng, dtype, size: _dense(rng, dtype, size, size // 40),
    "dense with outliers": lambda rng, dtype, size: _with(
        _dense(rng, dtype, size, size), rng, edge_values(dtype), 1e-4
    ),
    "sorted": lambda rng, dtype, size: np.sort(rng.choice(random_bits(rng, dtype, size // 6), size)),
    "mostly edge values": lambda rng, dtype, size: _with(random_bits(rng, dtype, size), rng, edge_values(dtype), 0.7),
    "one heavy value": lambda rng, dtype, size: _with(random_bits(rng, dtype, size), rng, np.ones(1, dtype), 0.7),
    "all equal": lambda rng, dtype, size: np.full(size, edge_values(dtype)[-1]),
    "Zipf": lambda rng, dtype, size: random_bits(rng, dtype, size)[rng.zipf(1.2, size) % size],
    "far clusters": _far_clusters,
    "many scales": lambda rng, dtype, size: (rng.integers(2**62, size=size) >> rng.integers(62, size=size)).astype(
        dtype
    ),
}


def draw(name, rng, dtype, size):
    with np.errstate(all="ignore"):
        return DISTRIBUTIONS[name](rng, np.dtype(dtype), size)


def numpy_unique(x, is_sorted):
    """The four outputs of Unique, with NaNs apart and in the order they appear."""
    order = np.argsort(x, kind="stable")
    starts_group = np.concatenate([[True], x[order][1:] != x[order][:-1]])
    firsts = order[starts_group]
    inverse = np.empty(len(x), np.int64)
    inverse[order] = np.cumsum(starts_group) - 1
    if not is_sorted:
        inverse = np.argsort(np.argsort(firsts))[inverse]
        firsts = np.sort(firsts)
    return [x[firsts], firsts, inverse, np.bincount(inverse)]


def numpy_is_in(x, y):
    if x.dtype == np.float16:  # NumPy misses a few members when it sorts and searches this type itself.
        x, y = x.astype(np.float32), y.astype(np.float32)
    members = np.sort(y)
    return members[np.minimum(np.searchsorted(members, x), len(members) - 1)] == x


def numpy_index_of(x, keys):
    if x.dtype == np.float16:
        x, keys = x.astype(np.float32), keys.astype(np.float32)
    order = np.argsort(keys, kind="stable")
    positions = order[np.minimum(np.searchsorted(keys[order], x), len(keys) - 1)]
    return np.where(keys[positions] == x, positions, -1)


def numpy_top_k(x, k, axis=-1, largest=1, sorted=1):
    indices = numpy_sort(x, axis, largest)[1].take(np.arange(k), axis)
    indices = indices if sorted else np.sort(indices, axis)
    return [np.take_along_axis(x, indices, axis), indices]


def numpy_sort(x, axis, descending):
    """Return both outputs of Sort. A stable descending sort is the reverse of a stable sort of the reversed input."""
    keys = x.astype(np.float32) if x.dtype == np.float16 else x
    if descending:
        order = x.shape[axis] - 1 - np.flip(np.argsort(np.flip(keys, axis), axis, kind="stable"), axis)
    else:
        order = np.argsort(keys, axis, kind="stable")
    return [np.take_along_axis(x, order, axis), order]
