"""Cases that miss their bound today. Each fails as soon as it is met, so that docs/robustness.md stays true."""

import pytest


def short_of_it(*values, by):
    """Return a case that is known to miss its bound, by a measured amount."""
    return pytest.param(*values, marks=pytest.mark.xfail(strict=True, raises=AssertionError, reason=by))
