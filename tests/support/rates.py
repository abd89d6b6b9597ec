"""Tests of a promised rate, which code that keeps the promise fails less than once in 10,000."""

import numpy as np
from scipy.stats import binom
from sklearn.base import clone

FALSE_ALARMS = 1e-4
# What a user is promised, as shares of fits.
SILENTLY_WRONG = 0.06
NEEDLESS_WARNINGS = 0.08
UNCOVERED = 0.12  # by a 95% interval


def assert_rate_at_most(events, promised):
    """Each event, such as a wrong fit, must be independent of the others."""
    events = np.asarray(list(events), bool)
    limit = binom.isf(FALSE_ALARMS, len(events), promised)
    if limit >= len(events) / 3:  # Not an assertion, which an expected failure would hide.
        raise ValueError(f"{len(events)} repeats are too few to show anything.")
    assert events.sum() <= limit, (
        f"{events.sum()} of {len(events)}, for a promise of {promised:.0%}"
    )


def assert_seldom_over(errors, limit):
    """Each fit's error, or a row of them. A median would not see a bad tail."""
    assert_rate_at_most((not np.all(np.less(each, limit)) for each in errors), SILENTLY_WRONG)


def is_off(estimate, exact, factor=1.5):
    ratios = np.asarray(estimate) / exact
    return not ((1 / factor <= ratios) & (ratios <= factor)).all()


def scores_are_off(fitted, X):
    return is_off(fitted.transform(X).var(axis=0), fitted.explained_variance_)


def has_warned(fitted):
    return bool(fitted._fit.shortfalls)


def assert_right_or_warned(fits, is_wrong):
    assert_rate_at_most((is_wrong(x) and not has_warned(x) for x in fits), SILENTLY_WRONG)


def assert_right_and_quiet(fits, is_wrong):
    """For a table that gives no cause for a warning."""
    fits = list(fits)
    assert_right_or_warned(fits, is_wrong)
    assert_rate_at_most(map(has_warned, fits), NEEDLESS_WARNINGS)


def assert_holds_for(tables, estimator, is_wrong, *, quietly=False):
    """A promise for a kind of table needs one for each fit: with a long tail, no two are alike."""
    fits = ((clone(estimator).fit(X), X) for X in tables)
    wrong, warned = np.transpose([(is_wrong(fit, X), has_warned(fit)) for fit, X in fits])
    assert_rate_at_most(wrong & ~warned, SILENTLY_WRONG)
    if quietly:
        assert_rate_at_most(warned, NEEDLESS_WARNINGS)
