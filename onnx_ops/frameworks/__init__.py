"""Code that the TensorFlow converter and the PyTorch exporter share, and our opset for onnxscript."""
