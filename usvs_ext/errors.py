"""The error that stands for a user's mistake, as opposed to a fault of ours."""


class InputError(ValueError):
    """A file, folder or setting can't be used. The message names it and says why."""


DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
"""What taking a parsed file apart raises when it doesn't have the form that it should."""
