"""From a mask to what a planner steers by: free water, obstacles, bearings and ranges."""
