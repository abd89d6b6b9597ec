"""The tuning constants of the scree methods, as `PrivateScree` documents them."""

import math
from dataclasses import dataclass
from typing import Any

from skdppca._support.checks import (
    LONGEST,
    SHORTEST,
    check_between,
    check_flag,
    check_integer,
    check_option,
    finite_array,
    is_one_of,
    refuse,
)

METHODS = ("adaptive", "clipped", "huber", "pmwm")
LONGEST_WALK = 10**7
# The upper bound that PMWM chooses for itself, in units so small that its walk is geometric.
WIDEST_AUTO_BOUNDS = 1024.0


@dataclass(frozen=True)
class Scree:
    """Checked when it is made."""

    method: str = "adaptive"
    monotone: bool = True
    clip: Any = "auto"
    tau: Any = "auto"
    mu0: float = 0.0
    eta0: float = 1.0
    n_steps: Any = "auto"
    n_blocks: Any = "auto"
    k_min_m2: int = -40
    k_max_m2: int = 40
    m2_frac: float = 0.05
    bounds: Any = "auto"
    beta: float = 1.05
    trim_const: float = 10.0
    eta: Any = "auto"
    split_mode: bool = False

    def __post_init__(self) -> None:
        check_option("method", self.method, METHODS)
        check_flag("monotone", self.monotone)
        check_between("clip", self.clip, SHORTEST**2, LONGEST**2, also=["auto"])
        check_between("tau", self.tau, SHORTEST**2, LONGEST**2, also=["auto"])
        check_between("mu0", self.mu0, -(LONGEST**2), LONGEST**2)
        check_between("eta0", self.eta0, 1e-9, 1e6)
        check_integer("n_steps", self.n_steps, 1, 10_000, also=["auto"])
        check_integer("n_blocks", self.n_blocks, 1, also=["auto"])
        check_integer("k_min_m2", self.k_min_m2, -1000, 1000)
        check_integer("k_max_m2", self.k_max_m2, self.k_min_m2, 1000)
        check_between("m2_frac", self.m2_frac, 1e-6, 1 - 1e-6)
        check_between("beta", self.beta, 1, math.inf)
        check_between("trim_const", self.trim_const, 0, math.inf, closed=True)
        check_between("eta", self.eta, 0, 0.5, closed=True, also=["auto"])
        check_flag("split_mode", self.split_mode)
        low, high = self.public_bounds() or (0.0, WIDEST_AUTO_BOUNDS)
        if self.method == "pmwm" and self.walk_length(high - low) > LONGEST_WALK:
            raise ValueError(
                f"beta={self.beta!r} with bounds={self.bounds!r} makes a walk of more than "
                f"{LONGEST_WALK:,} cells, the limit. Raise beta or narrow the bounds."
            )

    @property
    def automatic(self) -> bool:
        """Whether the method has to find its own clipping."""
        return not self.constant or is_one_of(getattr(self, self.constant), ["auto"])

    @property
    def constant(self) -> str | None:
        """The name of the one that decides how much is clipped."""
        return {"clipped": "clip", "huber": "tau", "pmwm": "bounds"}.get(self.method)

    def public_bounds(self) -> tuple[float, float] | None:
        if is_one_of(self.bounds, ["auto"]):
            return None
        takes = f'"auto" or (low, high), with low < high and both within {LONGEST**2:g} of 0'
        pair = finite_array("bounds", takes, self.bounds)
        if pair.shape != (2,) or pair[0] + SHORTEST**2 >= pair[1] or max(abs(pair)) > LONGEST**2:
            refuse("bounds", takes, self.bounds)
        return float(pair[0]), float(pair[1])

    def walk_length(self, width: float) -> int:
        return math.ceil(math.log1p(width) / math.log(self.beta))
