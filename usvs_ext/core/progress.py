"""How long jobs report progress, without knowing who shows it."""

from collections.abc import Callable

OnStep = Callable[[float, str], None]
"""Takes the share of the work that is done, and a few words of status."""


def stay_quiet(done: float, note: str) -> None:
    """Report nothing."""
