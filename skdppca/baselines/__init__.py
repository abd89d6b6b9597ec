"""Other private PCA mechanisms, with the attributes and methods of `skdppca.GDPPCA`."""

from skdppca.baselines._clipped import AnalyzeGaussPCA, ExponentialPCA, InputPerturbationPCA
from skdppca.baselines._paired import GeodesicDescentPCA, SpikedCovariancePCA

__all__ = [
    "AnalyzeGaussPCA",
    "ExponentialPCA",
    "GeodesicDescentPCA",
    "InputPerturbationPCA",
    "SpikedCovariancePCA",
]
