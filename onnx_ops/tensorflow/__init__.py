"""Converts TensorFlow and Keras models with tf2onnx, with our nodes for sets, lookups, hashes, sorts and pooling."""

from onnx_ops.frameworks.extras import require as _require

_require("tensorflow")

from onnx_ops.tensorflow.sources import from_function, from_graph_def, from_saved_model  # noqa: E402

__all__ = ["from_function", "from_graph_def", "from_saved_model"]
