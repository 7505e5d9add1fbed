"""The error that stands for a user's mistake, as opposed to a fault of ours."""


class InputError(ValueError):
    """A file, folder or setting can't be used. The message names it and says why."""


def first_line(error: BaseException) -> str:
    """A library's error without the advice on debugging that follows it."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
"""What taking a parsed file apart raises when it doesn't have the form that it should."""
