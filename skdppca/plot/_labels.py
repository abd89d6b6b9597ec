"""Labels that keep clear of each other. This module imports matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist

from skdppca._support.typing import Array
from skdppca.plot._common import AS_TYPED, COLOURS

# Where a label may go, from its tip: distances in line heights, and turns from the arrow's way.
_DISTANCES = np.array([0.3, *range(1, 9), *range(10, 30, 3)])
_TURNS = np.linspace(-np.pi, np.pi, 24, endpoint=False)
_TURN_COST = 0.8  # a turn of one radian is as bad as this many more line heights
_ON_A_TIP_COST = 6.0  # and hiding another arrow's tip as this many
_ON_A_SHAFT_COST = 1.0  # and hiding one of these points along an arrow as this many
_ALONG_SHAFT = np.linspace(0.1, 0.9, 5)
_LEADER_FROM = 0.6  # line heights: a farther label gets a line to its tip
_PADDING = 0.06  # line heights around each label


class Labels(Artist):
    """Names for arrow tips. They are placed at each drawing, when the axes' size is final."""

    zorder = -1  # so that it is done before they are drawn

    def __init__(self, ax: Any, tips: Array, names: Sequence[str]) -> None:
        super().__init__()
        self.tips = tips
        look = {"size": "x-small", "ha": "center", "va": "center", "in_layout": False, "zorder": 5}
        backing = {"boxstyle": "square,pad=0", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
        self.texts = [
            ax.text(*tip, name, bbox=backing, **look, **AS_TYPED)
            for tip, name in zip(tips, names, strict=True)
        ]
        (self.leaders,) = ax.plot([], [], color=COLOURS[0], linewidth=0.5, zorder=4)
        ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        if not self.texts:
            return
        tips, to_data = ax.transData.transform(self.tips), ax.transData.inverted().transform
        sizes = np.array([text.get_window_extent(renderer).size for text in self.texts])
        centres = _placed(tips, ax.transData.transform((0, 0)), sizes, ax.bbox.get_points())
        for text, centre in zip(self.texts, to_data(centres), strict=True):
            text.set_position(centre)
        edges = tips.clip(centres - sizes / 2, centres + sizes / 2)
        far = np.linalg.norm(edges - tips, axis=1) > _LEADER_FROM * sizes[:, 1].max()
        path = np.stack([self.tips, to_data(edges), np.full_like(tips, np.nan)], axis=1)
        self.leaders.set_data(*path[far].reshape(-1, 2).T)


def _placed(tips: Array, origin: Array, sizes: Array, frame: Array) -> Array:
    """Give each label in turn the nearest free place within the frame. All is in pixels."""
    line = sizes[:, 1].max()
    halves, centres = sizes / 2 + _PADDING * line, np.empty_like(tips)
    distances, turns = (each.ravel() for each in np.meshgrid(_DISTANCES, _TURNS))
    shafts = origin + (_ALONG_SHAFT[:, None, None] * (tips - origin)).reshape(-1, 2)
    marks = np.vstack([tips, shafts])
    mark_costs = np.repeat([_ON_A_TIP_COST, _ON_A_SHAFT_COST], [len(tips), len(shafts)])
    for at, (tip, half) in enumerate(zip(tips, halves, strict=True)):
        angles = np.arctan2(*(tip - origin)[::-1]) + turns
        ways = np.column_stack([np.cos(angles), np.sin(angles)])
        # The label's near edge, not its centre, is at the distance.
        places = tip + ways * distances[:, None] * line + (2 * ways).clip(-1, 1) * half
        places = places.clip(frame[0] + half, frame[1] - half)
        gaps = np.linalg.norm(tip.clip(places - half, places + half) - tip, axis=1) / line
        overlaps = (
            (half + halves[:at] - np.abs(places[:, None] - centres[:at])).clip(0).prod(axis=2)
        )
        across, up = (np.abs(places[:, [x]] - marks[:, x]) < half[x] for x in (0, 1))
        costs = gaps + _TURN_COST * np.abs(turns) + (across & up) @ mark_costs
        centres[at] = places[np.lexsort([costs, overlaps.sum(axis=1)])[0]]
    return centres
