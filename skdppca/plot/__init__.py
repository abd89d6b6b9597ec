"""Pictures drawn from released values alone. They need the ``plot`` extra."""

from skdppca.plot._arrows import BiplotDisplay, CorrelationCircleDisplay
from skdppca.plot._groups import GroupMeansDisplay
from skdppca.plot._loadings import LoadingsDisplay
from skdppca.plot._scores import ScoreDisplay
from skdppca.plot._scree import ScreeDisplay
from skdppca.plot._utility import UtilityCurveDisplay

__all__ = [
    "BiplotDisplay",
    "CorrelationCircleDisplay",
    "GroupMeansDisplay",
    "LoadingsDisplay",
    "ScoreDisplay",
    "ScreeDisplay",
    "UtilityCurveDisplay",
]
