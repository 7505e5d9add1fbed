"""From frames to masks, obstacles and output files."""
