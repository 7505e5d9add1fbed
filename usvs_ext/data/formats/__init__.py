"""The ways in which labelled sets are stored."""
