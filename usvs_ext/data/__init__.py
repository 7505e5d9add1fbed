"""Labelled data sets, and drawn scenes. Needs no torch."""
