"""Showing elements and operators as the calls that make them."""


def as_code(value: object) -> str:
    """Return a value as it would be written, without its defaults."""
    return repr(value)
