"""The layers and losses of networks, and ops on images."""

import numpy as np
import tensorflow as tf

from tests.frameworks.cases import Case, awkward

raw, i32, f32 = tf.raw_ops, np.int32, np.float32

WITHOUT_FLOAT64 = ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
BOXES = f32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0.9, 0.8, 0.2, 0.1], [0, 0, 1, 1], [-0.2, 0.3, 0.5, 1.3]])
SCORED = [(BOXES, f32([0.9, 0.75, 0.6, 0.95, 0.5])), (BOXES[:0], f32([]))]
IMAGES = [(np.sin(np.arange(np.prod(shape)), dtype=f32).reshape(shape),) for shape in [(2, 7, 11, 2), (1, 6, 4, 2)]]
UNEVEN = [[0, 0], [2, 0], [0, 1], [0, 0]]
KERNEL = np.cos(np.arange(24), dtype=f32).reshape(3, 2, 2, 2)
BLANKS = [
    (np.eye(4, dtype=f32)[best] - 2, i32(lengths))
    for best, lengths in [
        ([[1, 2], [1, 0], [3, 0], [1, 3], [0, 2]], [5, 4]),
        ([[3, 3]] * 2, [2, 0]),
        ([[0, 0]] * 2, [2, 2]),
        ([[1, 1]], [2, 1]),
    ]
]


def near(name, function, feeds=IMAGES, **options):
    return Case(name, function, feeds, error=64, floor=64, **options)


def moderate(function):
    """Return a case with only moderate arguments, since the kernels reduce large angles in different ways."""
    values = [0, 1e-6, -1e-3, 0.5, -1, 1, 1.5, -2.5, 30, -100, np.inf, -np.inf, np.nan]
    name = function.__name__
    refused = {"float64": name.title()} if name in WITHOUT_FLOAT64 else {}
    return Case(name, function, lambda dtype: [(np.array(values, dtype),)], ("float32", "float64"), refused)


CASES = [
    *(
        Case(
            f"ctc with blank {blank}",
            lambda x, n, blank=blank: [tf.nn.ctc_greedy_decoder(x, n, merge, blank) for merge in (True, False)],
            BLANKS,
        )
        for blank in (None, 0, -2)
    ),
    near(
        "cross entropy",
        lambda x, labels: tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x),
        [(f32([[1, -200, 3], [0, -np.inf, 2]]), labels) for labels in ([1, 2], [0, -1], [3, 0])],
    ),
    near(
        "convolution",
        lambda x: [tf.nn.conv2d(x, KERNEL, stride, padding) for stride in (1, 2) for padding in ("SAME", "VALID")],
    ),
    near(
        "convolutions that share weights",
        lambda x: [
            (y := tf.nn.conv2d(x, KERNEL, 1, "SAME")) * [2.0, 3.0] + 1,
            tf.nn.conv2d(y, KERNEL, 1, "SAME") + f32([[1], [2]])[:1],
        ],
    ),
    near(
        "transposed convolution",
        lambda x: [
            tf.nn.conv2d_transpose(tf.nn.conv2d(x, KERNEL, 2, padding), KERNEL, tf.shape(x), 2, padding)
            for padding in ("SAME", "VALID")
        ],
    ),
    near(
        "transposed convolution with other paddings",
        lambda x: [
            tf.nn.conv2d_transpose(x, KERNEL, tf.shape(x) * [1, 4, 4, 1], 4, "SAME"),
            tf.nn.conv2d_transpose(tf.nn.conv2d(x, KERNEL, 2, UNEVEN), KERNEL, tf.shape(x), 2, UNEVEN),
            tf.nn.conv3d_transpose(x[:, None], KERNEL[None], tf.shape(x[:, None]) * [1, 2, 3, 1, 1], [2, 3, 1], "SAME"),
        ],
    ),
    Case(
        "transposed convolution to a fed shape",
        lambda x, shape: tf.nn.conv2d_transpose(x, KERNEL, shape, 2, "SAME"),
        [(np.ones((1, 2, 2, 2), np.float32), i32([*start, 4, 2])) for start in ([1, 3], [1, 4], [1, 5], [2, 4])],
        floor=16,
    ),
    near(
        "pooling",
        lambda x: [
            pool(x, 3, 2, padding) for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d) for padding in ("SAME", "VALID")
        ],
    ),
    Case(
        "pooling of integers",
        lambda x: (tf.nn.max_pool2d(x, 2, 1, "VALID"), x + 1),
        [(awkward("int32").reshape(1, 3, 4, 1),)],
    ),
    near(
        "pooling of channels",
        lambda x: tf.nn.max_pool2d(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
        refused={None: "MaxPool.*spatial"},
    ),
    near("bias with channels first", lambda x: tf.nn.bias_add(x, x[0, :, 0, 0], "NCHW")),
    near(
        "batch statistics",
        lambda x: tf.compat.v1.nn.fused_batch_norm(
            x, f32([1, 2]), f32([3, 4]), f32([5, 6]), f32([7, 8]), exponential_avg_factor=0.1
        )[0],
    ),
    near(
        "resize",
        lambda x: [
            tf.image.resize(y, [13, 3], method)
            for y in (x, tf.cast(x * 9 + 9, tf.uint8))
            for method in ("bilinear", "nearest")
        ],
    ),
    near(
        "resize of TensorFlow 1",
        lambda x: [
            tf.compat.v1.image.resize(x, [9, 23], method, aligned) for method in (0, 1) for aligned in (False, True)
        ],
    ),
    near("resize by area", lambda x: tf.image.resize(x, [3, 2], "area"), refused={None: "ResizeArea"}),
    near(
        "soft suppression",
        lambda x: tf.image.non_max_suppression_with_scores(
            tf.reshape(x, [-1, 4])[:3], f32([3, 2, 1]), 3, soft_nms_sigma=0.5
        ),
        refused={None: "soft"},
    ),
    *map(moderate, [tf.sin, tf.cos, tf.tan, tf.asin, tf.acos, tf.atan, tf.sinh, tf.cosh, tf.asinh, tf.acosh, tf.atanh]),
    *map(moderate, [tf.nn.selu, tf.nn.softsign, tf.math.reciprocal, tf.math.rint]),
    near(
        "dense cross entropy",
        lambda x, labels: tf.nn.softmax_cross_entropy_with_logits(labels, x),
        [(f32([[1, -200, 3], [0, 90, 2]]), f32([[0, 1, 0], [0.5, 0.25, 0.25]]))],
    ),
    near("determinant", lambda x: tf.linalg.det(x[:, :2, :2, 0])),
    near("local response", lambda x: [tf.nn.lrn(x, radius, 2, 0.5, 0.75) for radius in (1, 3)]),
    near(
        "depthwise convolution",
        lambda x: [
            *(tf.nn.depthwise_conv2d(x, KERNEL, [1, 2, 2, 1], padding) for padding in ("SAME", "VALID", UNEVEN)),
            tf.nn.depthwise_conv2d(x, KERNEL, [1, 1, 1, 1], "SAME", dilations=[2, 2]),
        ],
    ),
    near(
        "convolution and pooling in 3 dimensions",
        lambda x: [
            y := tf.nn.conv3d(tf.stack([x, -x, x * x], 1), KERNEL[None], [1, 1, 2, 1, 1], "SAME"),
            *[pool(y, 2, 2, "SAME") for pool in (tf.nn.max_pool3d, tf.nn.avg_pool3d)],
        ],
    ),
    near(
        "pooling with indices",
        lambda x: [tf.nn.max_pool_with_argmax(x, 2, 2, "SAME", include_batch_in_index=each) for each in (False, True)],
    ),
    *(
        near(
            f"crop and resize, {method}",
            lambda x, method=method: tf.image.crop_and_resize(x, BOXES, [0] * 5, [3, 2], method, 7.0),
        )
        for method in ("bilinear", "nearest")
    ),
    Case(
        "patches",
        lambda x: [
            tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, rate, 1, 1], padding)
            for rate in (1, 2)
            for padding in ("SAME", "VALID")
        ],
        lambda dtype: [(x := np.resize(awkward(dtype), (2, 5, 4, 2)),), (x[:0],), (x[:, :2],)],
        ("float32", "int64"),
    ),
    near(
        "bicubic resize",
        lambda x: [
            tf.image.resize(x, [12, 8], "bicubic"),
            *[raw.ResizeBicubic(images=x, size=[5, 13], align_corners=each) for each in (False, True)],
        ],
    ),
    Case(
        "blocks",
        lambda x: [
            y := tf.nn.space_to_depth(x, 2),
            tf.nn.depth_to_space(y + 1, 2),
            z := tf.space_to_batch(x, [2, 3], [[1, 1], [0, 1]]),
            tf.batch_to_space(z + 1, [2, 3], [[0, 1], [1, 0]]),
        ],
        lambda dtype: [(awkward(dtype).reshape(1, 2, 2, 3),), (awkward(dtype).reshape(1, 2, 2, 3)[:0],)],
        ("float32", "int64"),
        refused={"int64": "SpaceToDepth"},
    ),
    near(
        "fake quantization",
        lambda x: [tf.quantization.fake_quant_with_min_max_args(x * 3, low, 2) for low in (-1, 0, -0.3)],
    ),
    Case(
        "suppression",
        lambda boxes, scores: [
            tf.image.non_max_suppression(boxes, scores, 9, 0.5),
            tf.image.non_max_suppression(boxes, scores, 9, 0.95, 0.6),
            raw.NonMaxSuppressionV4(
                boxes=boxes,
                scores=scores,
                max_output_size=4,
                iou_threshold=0.5,
                score_threshold=0.0,
                pad_to_max_output_size=True,
            ),
        ],
        SCORED,
    ),
    near(
        "colours",
        lambda x: [
            adjust(tf.abs(tf.concat([x, x[..., :1] ** 2], 3)), 0.3)
            for adjust in (tf.image.adjust_contrast, tf.image.adjust_hue, tf.image.adjust_saturation)
        ],
    ),
]
