"""Exact statistics of the rows. Each comes with its sensitivity, and the proof beside it.

Every constant here bears on the guarantee, unless its comment says otherwise.
"""
