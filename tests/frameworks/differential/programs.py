"""Strings, assertions and control flow."""

import numpy as np
import tensorflow as tf

from tests.frameworks.cases import Case, each_matrix, each_vector, matrices, small

raw, strings = tf.raw_ops, tf.strings
i32, i64, f32 = np.int32, np.int64, np.float32

TEXTS = [
    "ÉCOLE ǅ",
    "Straße ﬁn ŉ",
    "ΟΔΟΣ Σ ΑΣ.Α ΑΣ' ΣΣΣ",  # noqa: RUF001
    "Α",  # noqa: RUF001
    "Σ",
    "İzmir",
    "",
    "a,b, c\n",
    "\x01A\x02\x04",
    "𐐀\U00011f04\U00010570 12",
]
SENTENCES = [(np.array(TEXTS, object),), (np.array([""], object),), (np.array([], object),)]
AGES = [(i64(x),) for x in ([3, 0], [], [3, -1], [200, 1])]


def each_text(*texts):
    return [(np.array([text], object),) for text in texts]


def after(check, result):
    with tf.control_dependencies([check]):
        return tf.identity(result)


def asserted(x):
    tf.debugging.assert_non_negative(x)
    return x + 1


def written(index, size=4, **options):
    def function(x):
        start = 0, tf.TensorArray(x.dtype, size, element_shape=[2], **options)
        step = lambda i, rows: (i + 1, rows.write(index(i), [x[i], x[i] * 2]))  # noqa: E731
        return tf.while_loop(lambda i, _: i < tf.size(x), step, start)[1].stack()

    return function


def fibonacci(count):
    def step(i, rows):
        return i + 1, rows.write(i, rows.read(i - 1) + rows.read(i - 2))

    start = 2, tf.TensorArray(tf.int32, count).write(0, 1).write(1, 1)
    return tf.while_loop(lambda i, _: i < count, step, start)[1].stack()


def growing(x):
    step = lambda y: [tf.concat([y, [tf.shape(y, tf.int64)[0]]], 0)]  # noqa: E731
    return tf.while_loop(lambda y: tf.size(y) < 5, step, [tf.reshape(x, [2])], [tf.TensorShape([None])])


ROUNDS = [(i64(x),) for x in ([5, 6, 7, 8], [5, 6], [], [1] * 5)]

CASES = [
    Case(
        "case",
        lambda x: [change(x, encoding) for change in (strings.lower, strings.upper) for encoding in ("", "utf-8")],
        SENTENCES,
    ),
    Case("case of a scalar", lambda x: strings.lower(x, "utf-8"), [(np.array("ÀΣ", object),)]),
    Case("maxsplit of 0", lambda x: [strings.split(x, sep, maxsplit=0) for sep in (",", None)], SENTENCES),
    Case("maxsplit of 1", lambda x: strings.split(x, ",", maxsplit=1), SENTENCES, refused={None: "maxsplit"}),
    Case(
        "patterns of a newer RE2",
        lambda x: [
            strings.regex_replace(x, pattern, r"<\0>")
            for pattern in (r"(?<number>\d+)", r"[\p{Kawi}\d]", r"\pL+", r"\P{Lu}", r"[(?<]|\Q(?<\E|\(?<", r"(?i)é")
        ],
        SENTENCES,
    ),
    Case(
        "case that the older RE2 lacks",
        lambda x: strings.regex_replace(x, "(?i)\U00010597", "#"),
        SENTENCES,
        refused={None: "RE2"},
    ),
    Case(
        "fed pattern",
        lambda x, pattern: strings.regex_replace(x, pattern, "#"),
        [(SENTENCES[0][0], np.array(each, object)) for each in (r"\d|a", "", "(")],
    ),
    Case(
        "trailing NUL",
        lambda x, i: (
            x == "a\0",
            tf.gather(["a\0", "b"], i),
            strings.to_hash_bucket_fast(tf.where(x == "a", "a\0\0", x), 999),
        ),
        [(np.array(["a", "a\0"], object), [0, 1])],
    ),
    Case("NUL in a joined constant", lambda x: x + "\0", SENTENCES, refused={None: "NUL"}),
    Case(
        "bytes that are not UTF-8", lambda x: strings.to_hash_bucket_fast(tf.where(x == "", b"\xff", x), 999), SENTENCES
    ),
    *(
        Case(
            f"to_number {dtype}",
            lambda x, dtype=dtype: strings.to_number(x, dtype),
            each_text(
                "12",
                " +3\n",
                "-7",
                "1700000030",
                "9007199254740993",
                "2147483648",
                "9" * 20,
                "1.5",
                "1e3",
                "0x10",
                "-Inf",
                "nan",
                ".5",
                "12 apples",
                "",
                "1e",
                "1,5",
                "- 1",
            ),
        )
        for dtype in ("int32", "int64", "uint64", "float32", "float64")
    ),
    Case("as_string", tf.as_string, each_vector, ("int64", "uint64", "bool")),
    Case("assertion", lambda x: after(tf.debugging.assert_non_negative(x), x * 2), AGES),
    Case(
        "assertions that nothing waits for",
        lambda x: (tf.debugging.assert_less(x, i64(150)), asserted(x), x * 2)[1:],
        AGES,
    ),
    Case("plain assertion", lambda x: after(tf.Assert(tf.size(x) > 0, ["empty"]), tf.as_string(x)), AGES),
    Case("assertion in a called function", lambda x: (tf.function(asserted)(x), x)[1], AGES),
    Case(
        "assertion in a branch",
        lambda x: tf.cond(tf.size(x) > 1, lambda: asserted(x), lambda: asserted(-x)),
        [*AGES, ([1],), ([-1],)],
    ),
    Case(
        "assertion in an unread branch",
        lambda x: (tf.cond(tf.size(x) > 1, lambda: asserted(x), lambda: x), x)[1],
        [*AGES, ([-1],)],
    ),
    Case(
        "branch that always fails",
        lambda x: tf.cond(tf.size(x) > 0, lambda: x, lambda: after(tf.Assert(False, ["none"]), x)),
        AGES,
    ),
    Case("assertion in a loop", lambda x: tf.map_fn(asserted, x), AGES),
    Case("assertion in an unread loop", lambda x: (tf.map_fn(asserted, x), x)[1], AGES),
    Case(
        "assertions on shapes",
        lambda x, y: (tf.debugging.assert_shapes([(x, "n"), (y, "n")]), x)[1],
        [([1], [2]), ([1], [2, 3])],
    ),
    Case("ensure_shape", lambda x: tf.ensure_shape(x, [None, 4]), each_matrix, ("int64",)),
    Case(
        "check_numerics",
        lambda x: (tf.debugging.check_numerics(x, "x"), tf.debugging.assert_all_finite(1 / x, "inverse") + 1)[1],
        [(f32(x),) for x in ([1, 3e38], [], [np.nan], [np.inf], [0])],
    ),
    Case("array written in order", written(lambda i: i), ROUNDS),
    Case("array written backwards", written(lambda i: 3 - i), ROUNDS),
    Case("array written at one index", written(lambda i: 0, 1), ROUNDS),
    Case("array that grows", written(lambda i: i, 0, dynamic_size=True), ROUNDS),
    Case(
        "scan",
        lambda x: (
            tf.scan(tf.add, x, i64(0)),
            tf.scan(tf.add, x, i64(0), reverse=True),
            tf.foldl(tf.maximum, x, i64(0)),
        ),
        each_vector,
        ("int64",),
    ),
    Case(
        "scan from its first row",
        lambda x: (tf.scan(tf.add, x), tf.scan(tf.subtract, x, reverse=True)),
        [(x,) for x in [*matrices("int64"), small("int64")[None]]],
    ),
    Case("array read by its loop", fibonacci, [(i32(5),)], refused={None: "While.*not read it"}),
    Case(
        "array outside a loop",
        lambda x: tf.TensorArray(x.dtype, 2).write(1, x).read(1),
        AGES,
        refused={None: "TensorListReserve"},
    ),
    Case("loop with a growing shape", growing, [([7, 8],)]),
    Case(
        "switch_case",
        lambda i: tf.switch_case(i, [lambda: i + 1, lambda: i * 2, lambda: -i]),
        [(i32(1),)],
        refused={None: "switch_case"},
    ),
]
