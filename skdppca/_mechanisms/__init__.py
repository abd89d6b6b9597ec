"""Pure functions from rows, settings and a budget to released values.

Every constant here bears on accuracy only: whatever its value, a `Budget` sizes each noise for its
statistic and refuses to overspend. A constant named ``SHARE`` is a share of the mu squared that is
left at that point. One named ``ENOUGH`` is a mu times a number of rows, past which more is wasted.
"""
