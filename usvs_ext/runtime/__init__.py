"""The one loop, from a source of frames through the segmenter to the sinks."""
