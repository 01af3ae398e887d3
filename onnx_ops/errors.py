"""Finding the reason in another library's error."""


def root_cause(error: BaseException) -> BaseException:
    """Return the error from which the others in the chain were raised."""
    while error.__cause__ is not None:
        error = error.__cause__
    return error
