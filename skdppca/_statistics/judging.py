"""How a model did on each row, from a table of its outputs that ends with the row's target."""

import numpy as np
from scipy.special import log_softmax

from skdppca._statistics.predicting import class_logits
from skdppca._support.typing import Array
from skdppca._tables import Rows

RIGHT, WRONG, UNKNOWN = range(3)
LARGEST_LOSS = -float(np.log(np.finfo(np.float64).eps))  # as in scikit-learn
_LARGEST_LOGIT = 1e300


def judged(rows: Rows, k: int) -> Rows:
    """From logits and a label's place among k classes, which is k if it is unknown.

    The columns are the verdict, the predicted class, the log loss, the last logit and that place.
    """

    def columns(values: Array) -> Array:
        logits = class_logits(values[:, :-1].clip(-_LARGEST_LOGIT, _LARGEST_LOGIT), k)
        predicted, places = logits.argmax(axis=1), values[:, -1].clip(0, k).astype(int)
        verdicts = np.where(places == k, UNKNOWN, np.where(places == predicted, RIGHT, WRONG))
        # A row's sum must not depend on how the chunk lies in memory.
        losses = -log_softmax(np.ascontiguousarray(logits), axis=1)
        own = np.where(places < k, losses[np.arange(len(places)), places % k], np.inf)
        losses = np.fmin(own, LARGEST_LOSS)
        return np.column_stack([verdicts, predicted, losses, logits[:, -1], values[:, -1]])

    return rows.map(columns, 5)


def errors_and_offsets(rows: Rows, centre: float) -> Rows:
    """From a prediction and its target: the target's distance from that, and from `centre`."""
    return rows.map(lambda x: np.abs(np.column_stack([x[:, 1] - x[:, 0], x[:, 1] - centre])), 2)
