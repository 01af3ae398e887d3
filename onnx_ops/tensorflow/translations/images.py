"""Resizing, crops and patches of images, in the forms where tf2onnx picks other pixels or weights than TensorFlow."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import FLOAT, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import Condition, refuse, translates, type_of, value_of
from onnx_ops.tensorflow.translations.validation import checked_indices

_CUBIC_STEPS = 1024  # TensorFlow rounds a position between two pixels to one of this many steps.


def _averages_pixels(node: Any) -> bool:
    """Return whether a ResizeArea may average pixels.

    tf2onnx takes the nearest pixel, which is right only if the image is enlarged by a whole factor.
    """
    shape, size = node.graph.get_shape(node.input[0]), value_of(node.inputs[1])
    is_known = shape is not None and size is not None and min(shape[1:3]) > 0
    return bool(not is_known or np.any(size % shape[1:3]) or node.get_attr_value("align_corners"))


refuse(
    "ResizeArea", when=Condition("unless it enlarges by a whole factor", _averages_pixels), reason="ONNX has no such op"
)


def _is_resized_wrongly(node: Any) -> bool:
    """Return whether tf2onnx would get this resize wrong.

    It passes the scale factor in float32, which can lose a row, and it doesn't interpolate integers as floats.
    """
    shape, size = node.graph.get_shape(node.input[0]), value_of(node.inputs[1])
    if node.graph.opset < 11 or type_of(node) != FLOAT:
        return bool(node.graph.opset >= 11 or node.get_attr_value("align_corners") or type_of(node) != FLOAT)
    if shape is None or size is None or -1 in shape[1:3]:
        return False
    return not np.array_equal(np.float32(size / shape[1:3]).astype(np.float64) * shape[1:3], size)


def _source_coordinates(op: Builder, marker: Marker, axis: int) -> ir.Value:
    """Return each new pixel's coordinate in the old image. With `half_pixel_centers` it is measured from the edge."""
    old, new = op.dimension(marker.input(), axis), op.Gather(op.cast(marker.input(1), INT64), axis - 1)
    gaps = [op.maximum(op.Sub(old, 1), 0), op.maximum(op.Sub(new, 1), 1)]
    scale = op.Div(*(op.cast(each, FLOAT) for each in (gaps if marker.attribute("align_corners") else (old, new))))
    positions = op.cast(op.arange(new), FLOAT)
    return op.Mul(op.Add(positions, 0.5) if marker.attribute("half_pixel_centers") else positions, scale)


_RESIZED_WRONGLY = Condition("not of float32, or by a factor that float32 rounds", _is_resized_wrongly)


@translates("ResizeNearestNeighbor", when=_RESIZED_WRONGLY, opset=11)
def nearest(op: Builder, marker: Marker) -> Outputs:
    x = marker.input()
    for axis in (1, 2):
        sources = _source_coordinates(op, marker, axis)
        sources = op.cast(op.Add(sources, 0.5) if marker.attribute("align_corners") else sources, INT64)
        x = op.Gather(x, op.minimum(sources, op.Sub(op.dimension(x, axis), 1)), axis=axis)
    return [x]


@translates("ResizeBilinear", when=_RESIZED_WRONGLY, opset=11)
def bilinear(op: Builder, marker: Marker) -> Outputs:
    is_centred, is_aligned = marker.attribute("half_pixel_centers"), marker.attribute("align_corners")
    x, nothing = op.Transpose(op.cast(marker.input(), FLOAT), perm=[0, 3, 1, 2]), np.zeros(0, np.float32)
    resized = op.Resize(
        *(x, nothing, nothing, op.join(op.slice(op.Shape(x), 0, 2), op.cast(marker.input(1), INT64))),
        coordinate_transformation_mode="half_pixel" if is_centred else "align_corners" if is_aligned else "asymmetric",
        mode="linear",
    )
    return [op.Transpose(resized, perm=[0, 2, 3, 1])]


@translates("ResizeBicubic", opset=11)
def bicubic(op: Builder, marker: Marker) -> Outputs:
    """Sum four weighted pixels along each axis. With `half_pixel_centers`, those outside the image get no weight."""
    x, is_centred = op.cast(marker.input(), FLOAT), marker.attribute("half_pixel_centers")
    taps, a = np.arange(-1, 3), -0.5 if is_centred else -0.75
    distances = abs(np.linspace(0, 1, _CUBIC_STEPS + 1)[:, None] - taps)
    near, far = np.polyval([a + 2, -a - 3, 0, 1], distances), a * np.polyval([1, -5, 8, -4], distances)
    table = np.where(distances <= 1, near, far).astype(np.float32)
    for axis in (1, 2):
        sources = op.Sub(_source_coordinates(op, marker, axis), 0.5 if is_centred else 0.0)
        whole = op.Floor(sources)
        weights = op.Gather(table, op.cast(op.Round(op.Mul(op.Sub(sources, whole), _CUBIC_STEPS)), INT64))
        wanted = op.Add(op.column(op.cast(whole, INT64)), taps)
        pixels = op.minimum(op.maximum(wanted, 0), op.Sub(op.dimension(x, axis), 1))
        if is_centred:
            weights = op.Mul(weights, op.Cast(op.Equal(pixels, wanted), to=FLOAT))
            weights = op.Div(weights, op.reduce("ReduceSum", weights, [1], keepdims=True))
        weights = op.unsqueeze(weights, range(2, 5 - axis))
        terms = [
            op.Mul(op.Gather(x, op.Gather(pixels, tap, axis=1), axis=axis), op.Gather(weights, tap, axis=1))
            for tap in range(len(taps))
        ]
        x = op.Sum(*terms)
    return [x]


@translates(
    "CropAndResize",
    when=Condition("to the nearest pixel", lambda node: node.get_attr_str("method") == "nearest"),
    opset=11,
)
def crop_to_nearest(op: Builder, marker: Marker) -> Outputs:
    """Gather the nearest pixels. ONNX's Resize would round down a position that is half way between two."""
    x, boxes, images, size = marker.inputs
    rows, is_inside = op.unsqueeze(op.cast(checked_indices(op, marker, images), INT64), [1, 2]), op.constant(True)
    for axis in (1, 2):
        length, count = op.dimension(x, axis), op.cast(op.Gather(size, axis - 1), INT64)
        low, high = (op.slice(boxes, column, column + 1, axis=1) for column in (axis - 1, axis + 1))
        last, gaps = (op.cast(op.Sub(each, 1), FLOAT) for each in (length, count))
        spread = op.Add(
            op.Mul(low, last), op.Mul(op.cast(op.arange(count), FLOAT), op.Div(op.Mul(op.Sub(high, low), last), gaps))
        )
        sources = op.Where(op.Equal(count, 1), op.Mul(op.Mul(op.Add(low, high), 0.5), last), spread)
        sources = op.unsqueeze(sources, [3 - axis])
        fits = op.And(op.at_most(0, sources), op.at_most(sources, last))
        rows = op.Add(op.Mul(rows, length), op.cast(op.Where(fits, op.Add(sources, 0.5), 0), INT64))
        is_inside = op.And(is_inside, fits)
    pixels = op.cast(op.Gather(op.Flatten(x, axis=3), rows), FLOAT)
    return [op.Where(op.unsqueeze(is_inside, [3]), pixels, marker.attribute("extrapolation_value"))]


@translates("ExtractImagePatches", opset=11)
def patches(op: Builder, marker: Marker) -> Outputs:
    """Gather the patches. tf2onnx's convolution needs fixed lengths, rounds integers and spreads a NaN."""
    x, sizes = marker.input(), marker.attribute("ksizes")
    for axis in (2, 1):  # Each axis is followed by a new one, for the position within a patch.
        stride, rate = (marker.attribute(name)[axis] for name in ("strides", "rates"))
        length, reach = op.length(x, axis), (sizes[axis] - 1) * rate + 1
        if marker.attribute("padding") == "SAME":
            count = op.Div(op.Add(length, stride - 1), stride)
            missing = op.maximum(op.Sub(op.Add(op.Mul(count, stride), reach - stride), length), 0)
            before = op.Div(missing, 2)
            ends = (
                op.zeros(op.shape_with(x, axis, n), marker.output_type()) for n in (before, op.Sub(missing, before))
            )
            x = op.join(next(ends), x, next(ends), axis=axis)
        else:
            count = op.Div(op.Add(length, stride - reach), stride)
        starts = op.column(op.Mul(op.arange(op.squeeze(count, [0])), stride))
        x = op.Gather(x, op.Add(starts, np.arange(0, reach, rate)), axis=axis)
    x = op.Transpose(x, perm=[0, 1, 3, 2, 4, 5])
    return [op.reshape(x, op.join(op.slice(op.Shape(x), 0, 3), op.Mul(op.length(x, 5), sizes[1] * sizes[2])))]
