"""Type aliases."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
RowMap: TypeAlias = Callable[[Array], Array]
Product: TypeAlias = Callable[[Array, Array], Array]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
