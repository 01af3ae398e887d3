"""Converts TensorFlow graphs with tf2onnx, with our nodes for sets, lookups, hashes, searches and sorts.

The functions take tf2onnx's argument names, and return a ModelProto. Beside those listed, they take
`opset`, `output_path`, `large_model`, `name`, `target`, `extra_opset`, `shape_override`, `inputs_as_nchw`,
`outputs_as_nchw`, `custom_ops`, `custom_op_handlers` and `custom_rewriter`. If any op can't be converted
they raise ValueError, listing each, and write nothing. They do the same if the result doesn't load.
"""

from onnx_ops.frameworks.extras import require as _require

_require("tensorflow")

from onnx_ops.tensorflow.sources import from_function, from_graph_def, from_saved_model  # noqa: E402

__all__ = ["from_function", "from_graph_def", "from_saved_model"]
