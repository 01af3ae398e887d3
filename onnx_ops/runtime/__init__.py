"""Running models that have our nodes in ONNX Runtime."""
