"""The link to an autopilot: its attitude comes in, and obstacle distances go out."""
