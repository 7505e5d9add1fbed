"""Following the things afloat from frame to frame."""
