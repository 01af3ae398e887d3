"""The parsers of tf.Example. ONNX has none, so loading/parsers.py starts a model after them."""

from onnx_ops.tensorflow.loading.parsers import PARSERS
from onnx_ops.tensorflow.translations.registry import refuse

refuse(
    *PARSERS,
    reason="ONNX can't parse a tf.Example; with `parsed_inputs=True` or `--parsed-inputs` the model takes its features",
)
