"""How many standard deviations of its noise a released value needs, to count as more than noise.

Each follows from a rate of false alarms. A test takes the level that suits the harm of one.
"""

from scipy.special import ndtri

FAINT_Z = -float(ndtri(1 / 15))  # a false alarm costs next to nothing
LIKELY_Z = -float(ndtri(1 / 40))  # it costs a little accuracy
FIRM_Z = -float(ndtri(1 / 400))  # it costs some, or is a needless warning
CLEAR_Z = -float(ndtri(1 / 1000))  # it costs much
SURE_Z = -float(ndtri(1 / 20_000))  # it is checked in every fit, or for each of many columns
