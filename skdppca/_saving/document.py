"""The file: what it says of itself, and what is refused."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from skdppca._estimators.walk import is_idle, leaves, walk
from skdppca._fitted.composition import foreign_causes, privacy_spent, repeated_steps
from skdppca._format.kinds import UnknownNameError
from skdppca._saving.affine import formulas
from skdppca._saving.agreement import check_agreement
from skdppca._saving.codec import CONTAINERS, ESTIMATORS, built, written
from skdppca._saving.tagged import decode, encode
from skdppca._support.files import check_path, write_whole
from skdppca._upgrades import VERSION, of_file

_FORMAT = "skdppca"
_OPENING = json.dumps({"format": _FORMAT})[:-1].encode()
_TAGGED = {"model", "guarantees"}  # The other keys are plain JSON, for other languages.
_DEEPEST = 64
_INSTEAD = {
    "FunctionTransformer": "; apply the function to the table before the pipeline",
    "KMeans": "; use PrivateKMeans",
    "LinearRegression": "; use PrivateLinearRegression",
    "LogisticRegression": "; use PrivateLogisticRegression",
    "QuantileTransformer": "; use PrivateQuantileTransformer",
    "SimpleImputer": "; use PrivateImputer",
    "StandardScaler": "; use PrivateStandardScaler, or PrivatePCA(standardize=True)",
}


def save(fitted: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as JSON that is safe to hand over, and to open.

    Unlike a pickle, the file holds no code, seed or accountant: only parameters and released
    values. If the model is affine, its top-level ``"transform"`` gives any language the scores of
    complete rows, as ``(x - offset) @ matrix``, once x is capped at any ``low`` and ``high``. One
    that ends in a regression has a ``"prediction"`` of the same form, with an intercept.

    Parameters
    ----------
    fitted : one of this library's estimators, or a Pipeline or ColumnTransformer of them
        They may be nested, and may have ``"passthrough"`` steps. The results of `rotate` and
        `evaluate` can be saved too.
    path : str or path-like
        The file appears whole or not at all.

    Examples
    --------
    >>> from skdppca import PrivatePCA, load
    >>> from skdppca.datasets import make_spiked
    >>> X, _ = make_spiked(5000, random_state=0)
    >>> pca = PrivatePCA(2).fit(X)
    >>> save(pca, "model.json")
    >>> bool((load("model.json").transform(X) == pca.transform(X)).all())
    True
    """
    check_path(path)
    _check_kinds(fitted)
    if causes := foreign_causes(fitted) + repeated_steps(fitted):
        raise ValueError(f"A file would hide why this is not private: {causes}")
    document = {"format": _FORMAT, "version": VERSION, "privacy": privacy_spent(fitted).to_dict()}
    with np.errstate(all="ignore"):
        document |= formulas(fitted)
    document |= encode(written(fitted))
    if _is_too_deep(document):
        raise ValueError(f"The model is nested too deeply to save: over {_DEEPEST} levels of JSON.")
    try:
        _model_in(document)
    except _UnreadableError as error:
        raise ValueError(
            f"The model has overflowed or been changed, and cannot be saved: {error.__cause__}."
        ) from error
    write_whole(path, json.dumps(document, allow_nan=False) + "\n")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run, and no budget is spent.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator or Pipeline
        It transforms, plots and reports as the original did. Its ``random_state`` and
        ``accountant`` are None.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a saved model, nested too deeply, or from a newer
        release. The message says which. One whose guarantee or formula is not that of its model
        counts as damaged.
    """
    try:
        document = _parsed(Path(path).expanduser().read_bytes())
        return _model_in(document)
    except _UnreadableError as error:
        raise ValueError(f"The file {os.fspath(path)} {error}.") from error.__cause__


class _UnreadableError(Exception):
    """Its text is what is wrong with the file."""


def _parsed(content: bytes) -> dict[str, Any]:
    foreign = "is not a model saved by skdppca"
    too_deep = f"is nested too deeply: a saved model has at most {_DEEPEST} levels"
    try:
        document = json.loads(content)
    except RecursionError:
        raise _UnreadableError(too_deep) from None
    except ValueError as error:
        ours = _OPENING.startswith(content[: len(_OPENING)])
        cause = "is truncated or corrupt" if ours else foreign
        raise _UnreadableError(f"{cause}: it is not valid JSON ({error})") from error
    if _is_too_deep(document):
        raise _UnreadableError(too_deep)
    if not (isinstance(document, dict) and document.get("format") == _FORMAT):
        raise _UnreadableError(f'{foreign}: it is JSON, but its "format" is not "{_FORMAT}"')
    if type(version := document.get("version")) is not int or version < 1:
        raise _UnreadableError("is damaged: it has no valid format version")
    if version > VERSION:
        raise _UnreadableError(
            f"is too new: it has format version {version}, from a newer skdppca, and this one "
            f"reads up to version {VERSION}; upgrade"
        )
    return document


def _model_in(document: dict[str, Any]) -> Any:
    try:
        with np.errstate(all="ignore"):
            document = of_file(
                document | decode({x: document[x] for x in _TAGGED & document.keys()})
            )
            model = built(document)
            _check_kinds(model)
            check_agreement(document, model)
    except UnknownNameError as error:
        raise _UnreadableError(f"is damaged, or from a newer skdppca: it has {error}") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise _UnreadableError(f"is damaged: {cause}") from error
    return model


def _check_kinds(fitted: Any) -> None:
    known = *ESTIMATORS.values(), *CONTAINERS
    others = [node for _, node in walk(fitted) if not (type(node) in known or is_idle(node))]
    for name in [type(node).__name__ for node in (others if leaves(fitted) else [fitted])][:1]:
        raise ValueError(
            "A saved model is one of skdppca's own estimators, or a Pipeline or ColumnTransformer "
            f"of them, and {name} is neither{_INSTEAD.get(name, '')}"
        )


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(_DEEPEST):
        inner = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        level = [entry for entries in inner for entry in entries if isinstance(entry, dict | list)]
    return bool(level)
