"""Functions from rows, settings and a budget to released values.

Nothing here needs an audit. A mechanism reaches rows only through the named transforms and
statistics of `_statistics`, cannot read a statistic's exact value, and gets all its noise from a
`Budget`, which refuses to overspend. So every constant here bears on accuracy only.

A constant that ends in ``SHARE`` is a share of the mu**2 that is left when its step starts. One
that ends in ``ENOUGH`` caps a step at mu = ENOUGH / n, past which more precision would be wasted;
what a step leaves goes to the later ones.
"""
