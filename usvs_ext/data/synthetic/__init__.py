"""Drawn things, and drawing them into labelled pictures."""
