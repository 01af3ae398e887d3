"""Ops on each element, and reductions."""

import numpy as np
import torch

from tests.frameworks.cases import Case, awkward, each_matrix, each_pair, each_vector, finite, matrices, small
from tests.frameworks.torch_differential.harness import ALL, FLOATS, IDS, INTEGERS, NUMBERS

F = torch.nn.functional


def without_the_least(dtype):
    """PyTorch's own truncating division of the least integer by -1 ends the process."""
    return [(x[x[:, 0] != np.iinfo(dtype).min], y) for x, y in each_pair(dtype)]


def counts(dtype):
    return [(awkward(dtype)[:, None], np.array([0, 1, 5, 7, 8, 31, 32, 63, 64, 100, -1]).astype(dtype))]


def exponents(dtype):
    return [(awkward(dtype)[:, None], np.array([0, 1, 2, 3, 40, -1, -2]).astype(dtype))]


def sums(dtype):
    exact = matrices(dtype) if dtype not in FLOATS else [*matrices(dtype, small), awkward(dtype)[:8].reshape(2, 4)]
    return [(x,) for x in exact]


def extremes(dtype):
    return [*each_matrix(dtype), (finite(dtype).reshape(2, 6),), (small(dtype).reshape(1, 12),)]


def quotients(dtype):
    x = np.array([1, 7.5, -7.5, 0.3, 0, 86399.9, np.inf, np.nan], dtype)
    return [(x[:, None], np.array([0.1, 2, -2, 0, -np.inf], dtype))]


def far_and_near(dtype):
    """Arguments at which a formula, computed as written, overflows or cancels."""
    sizes = np.array([0, 1e-20, 1e-6, 0.5, 3, 12, 100, 200, 1e10, np.inf])
    x = np.array([*sizes, *-sizes, np.nan], dtype)
    return [(x[:, None], x)]


def rows_of_two(dtype):
    [(x, y)] = far_and_near(dtype)
    return [(np.stack(np.broadcast_arrays(x, y), -1).reshape(-1, 2),), *each_matrix(dtype)]


def along_every_axis(reduce):
    return lambda x: [reduce(x), reduce(x, 0), reduce(x, -1, keepdim=True)]


def comparisons(x, y):
    return x == y, x != y, x < y, x <= y, x > y, x >= y


SIZES = np.concatenate([2 ** np.arange(63), 10 ** np.arange(19), np.arange(5000), np.arange(4096) ** 2])

CASES = [
    Case("arithmetic", lambda x, y: (x + y, x - y, x * y, -x, x.abs(), 5 - x), each_pair, (*INTEGERS, "int16")),
    Case("scaled sums", lambda x, y: (torch.add(x, y, alpha=3), torch.sub(x, y, alpha=2)), each_pair, IDS),
    Case("hash mixing", lambda x: ((x * 6364136223846793005 + 1) ^ (x >> 33)) % 1_000_003, each_vector, ("int64",)),
    Case("small terms", lambda x: ((x + 1e-9).log(), x * 1.000001 - x), [[np.array([0, 1e6])]], error=1e7),
    Case("a tenth", lambda x: (x * 0.1, x.clamp(max=0.1), x.new_full([2], 0.1)), each_vector, FLOATS, error=0),
    Case("comparisons", comparisons, each_pair, ALL),
    Case("comparisons with numbers", lambda x: [comparisons(x, n) for n in (-1, 2.5, 2**24 + 1)], each_vector, NUMBERS),
    Case("floor division", lambda x, y: (x // y, torch.div(x, y, rounding_mode="floor")), each_pair, INTEGERS),
    Case("truncating division", lambda x, y: torch.div(x, y, rounding_mode="trunc"), without_the_least, IDS),
    Case("remainder", lambda x, y: x % y, each_pair, INTEGERS),
    Case("fmod", torch.fmod, without_the_least, IDS),
    Case("division by numbers", lambda x: (x // 86400, x // -7, x % 86400, x % -7, x.fmod(7), x / 7), each_vector, IDS),
    Case("division of numbers", lambda x: (100 // x, 100 % x), lambda t: [(small(t) + 1,), (small(t),)], IDS),
    Case(
        "division of floats",
        lambda x, y: (x // y, x % y, x.fmod(y), torch.div(x, y, rounding_mode="trunc")),
        quotients,
        FLOATS,
    ),
    Case("powers", lambda x, y: (x**y, x**2, x**3, 2**y), exponents, INTEGERS),
    Case("shifts", lambda x, y: (x << y, x >> y, 1 << y, x << 3, x >> 3, x << 64), counts, INTEGERS),
    Case("bitwise", lambda x, y: (x & y, x | y, x ^ y, ~x), each_pair, (*INTEGERS, "bool")),
    Case("logic", lambda x, y: (x.logical_and(y), x.logical_or(y), x.logical_xor(y), x.logical_not()), each_pair, ALL),
    Case("sums of flags", lambda x, y: (x + y, x * y, x + 1, x * 2.5), each_pair, ("bool",)),
    Case("rounding", lambda x: (x.floor(), x.ceil(), x.round(), x.trunc(), x.sign(), x.relu()), each_vector, NUMBERS),
    Case(
        "kinds of number",
        lambda x: (x.isnan(), x.isinf(), x.isfinite(), x.isneginf(), x.isposinf(), x.signbit(), x.nan_to_num()),
        each_vector,
        ALL,
    ),
    Case("isclose", lambda x, y: (x.isclose(y), x.isclose(y, atol=4, equal_nan=True)), each_pair, NUMBERS),
    Case("greater of two", lambda x, y: (x.maximum(y), x.minimum(y), x.fmax(y)), each_pair, ALL),
    Case(
        "clamp",
        lambda x, y: (x.clamp(0, 5), x.clamp(min=1), x.clamp(5, 1), x.clamp(y, y + 1), x.clamp_max(2.5), F.relu6(x)),
        each_pair,
        NUMBERS,
    ),
    Case("clamp past 2^24", lambda x: (x.clamp(max=1_700_000_001), x.clamp_min(2**24 + 1)), each_vector, IDS),
    Case(
        "where",
        lambda x, y: (torch.where(x > y, x, y), torch.where(x > y, x, 1), torch.where(x > y, 1, 0.5)),
        each_pair,
        ALL,
    ),
    Case(
        "masked_fill", lambda x: (x.masked_fill(x == 3, 1), x.masked_fill(x != 3, x.sum().to(x.dtype))), sums, NUMBERS
    ),
    Case("casts", lambda x: [x.to(t) for t in (torch.int32, torch.uint8, torch.bool, torch.float)], each_vector, IDS),
    Case("casts there and back", lambda x: (x.int().long(), x.float().double(), x.bool().long()), each_vector, IDS),
    Case("any", along_every_axis(torch.any), each_matrix, ALL),
    Case("all", along_every_axis(torch.all), each_matrix, ALL),
    Case("any and all of axes", lambda x: (x.any((0, 1)), x.all((0, -1), True), x.any(())), each_matrix, ("bool",)),
    Case("sum", along_every_axis(torch.sum), sums, (*ALL, "int32")),
    Case("sum in a type", lambda x: [x.sum(1, dtype=t) for t in (torch.int32, torch.uint8)], sums, INTEGERS),
    Case("count_nonzero", lambda x: (x.count_nonzero(), x.count_nonzero(1)), each_matrix, ALL),
    Case("prod", along_every_axis(torch.prod), sums, NUMBERS),
    Case("mean", along_every_axis(torch.mean), sums, FLOATS),
    Case("mean in a type", lambda x: x.mean(1, dtype=torch.float64), lambda t: sums("float32"), ("float32",)),
    Case("mean of a selection", lambda x: x[x > 4].float().mean(), lambda t: [(small(t),), (small(t)[:2],)], IDS),
    Case("variance", lambda x: (x.var(), x.std(1), x.norm(dim=0)), sums, ("float32",)),
    Case("cumsum", lambda x: (x.cumsum(0), x.cumsum(-1), x.cumsum(1, dtype=torch.float64)), sums, (*ALL, "int32")),
    Case("cumprod", lambda x: (x.cumprod(0), x.cumprod(-1)), sums, ("int32", "float32")),
    Case(
        "cumprod of factors that overflow apart",
        lambda x: x.cumprod(0),
        lambda dtype: [(np.arange(400, dtype=dtype),), (np.array([1e-3, 1e-3, 6e4, 6e4, 6e4, 1e-4, 1e-4], dtype),)],
        ("float16", *FLOATS),
    ),
    Case("cummax", lambda x: (*x.cummax(1), *x.cummin(0)), extremes, ("int64", "uint8", "float32")),
    Case("angles", lambda x, y: (x.atan2(y), x.angle()), each_pair, ("int64", "float32")),
    Case(
        "logarithms and exponentials",
        lambda x, y: (
            x.log1p(),
            x.expm1(),
            x.erfc(),
            F.logsigmoid(x),
            F.softplus(x, 2),
            x.logit(1e-3),
            x.xlogy(x.abs()),
        ),
        far_and_near,
        FLOATS,
    ),
    Case("logit of float16", lambda x: x.logit(0.125), each_vector, ("float16",)),
    Case("xlogy of 0", torch.xlogy, [[np.float32([0, 0, 0, 2]), np.float32([np.nan, 0, -1, 0])]]),
    Case(
        "buckets by size",
        lambda x: [(y.log2().floor(), y.log2().ceil(), y.log10().floor()) for y in (x, x.double())],
        [[SIZES]],
        error=0,
    ),
    # On some CPUs PyTorch's root is off in its last digit, so this stays where that can't change the whole part.
    Case(
        "buckets by root",
        lambda x: (x.sqrt().floor(), x.double().sqrt().floor()),
        [[np.concatenate([np.arange(5000), np.arange(4096) ** 2])]],
        error=0,
    ),
    Case("degrees", lambda x: (x.deg2rad(), x.rad2deg()), each_vector, FLOATS),
    Case("softmax", lambda x: (x.softmax(1), x.log_softmax(1)), rows_of_two, FLOATS, error=100, floor=1),
    Case("roots and steps", lambda x, y: (x**0.5, x**-0.5, x.heaviside(y), x // 2.0), far_and_near, FLOATS),
    Case("functions of integers", lambda x: (x.log1p(), x.erfc(), x.logsumexp(0), x // 2.0), each_vector, ("int32",)),
    Case("sums of exponentials", lambda x, y: (x.logaddexp(y), x.logaddexp2(y)), far_and_near, FLOATS, floor=1),
    Case(
        "logsumexp", lambda x: (x.logsumexp(1), x.logsumexp(0, True), x.logcumsumexp(1)), rows_of_two, FLOATS, floor=1
    ),
    Case(
        "a loss from logits",
        lambda x, y: F.binary_cross_entropy_with_logits(x.expand(-1, y.shape[0]), (x * y > 0).to(x), reduction="none"),
        far_and_near,
        FLOATS,
        floor=100,
    ),
    Case("max and min", lambda x: (x.max(), x.min()), extremes, ALL),
    Case("max along an axis", lambda x: (*x.max(1), *x.min(-1, keepdim=True), x.amax(1)), extremes, ALL),
    Case("amin and aminmax", lambda x: (x.amin((0, 1)), *x.aminmax(dim=0)), extremes, NUMBERS),
    Case("argmax", lambda x: (x.argmax(), x.argmin(keepdim=True)), extremes, NUMBERS),
    Case("argmax along an axis", lambda x: (x.argmax(1), x.argmin(-1, keepdim=True)), extremes, NUMBERS),
    Case(
        "einsum",
        lambda x: [torch.einsum("...j->...", x), torch.einsum("ij,kj->k", x, x), torch.einsum("ii", x.T @ x)],
        each_matrix,
        ("int64",),
    ),
    Case("products of matrices", lambda x: (x @ x.T, (x[:, None] * x).sum(-1)), each_matrix, IDS),
]
