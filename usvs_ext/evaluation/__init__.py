"""Scoring predicted masks against true ones: ``evaluate.evaluate``, and the metrics."""
