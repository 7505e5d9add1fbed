"""The ROS 2 node: images come in, and masks, scans and tracks go out."""
