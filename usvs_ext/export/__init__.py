"""Writing a model as an ONNX file: ``export.export``."""
