"""Reading and writing pictures, masks and video. Needs no torch."""
