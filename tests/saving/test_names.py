"""What is stored names nothing of the code, so the code is free to change."""

import dataclasses
import io
import json
import pickle
import re
from pathlib import Path

import pytest

from skdppca import BudgetAccountant, _results, load, save
from skdppca._format import schema
from skdppca._format.kinds import Record

ROOT = Path(__file__).parents[2]
FILES = [x for x in sorted(ROOT.glob("tests/stored/saved_v4/*.json")) if x.stem != "results"]


def names_in(pickled):
    found = set()

    class Listener(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Listener(io.BytesIO(pickled)).load()
    return {name for name in found if name.startswith("skdppca")}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_pickle_names_one_function(path, tmp_path):
    accountants = [BudgetAccountant(1, 1e-6, where) for where in (None, tmp_path / "ledger.db")]
    assert names_in(pickle.dumps([load(path), accountants])) == {"skdppca._pickled.blank"}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_model_is_saved_as_its_sample_was(path, tmp_path):
    def keys(data):
        if isinstance(data, list):
            return [keys(entry) for entry in data if isinstance(entry, dict | list)]
        if not isinstance(data, dict):
            return None
        # Parameters may be added, and another machine's rounding makes an attribute its own.
        free = "params", "attributes", "step_attributes"
        return {key: None if key in free else keys(value) for key, value in data.items()}

    save(load(path), tmp_path / "model.json")
    assert keys(json.loads((tmp_path / "model.json").read_text())) == keys(
        json.loads(path.read_text())
    )


def test_a_record_can_be_renamed_and_no_stored_model_notices(monkeypatch):
    renamed = dataclasses.make_dataclass(
        "Ranks", ["by_rank"], namespace={"values": property(lambda x: x.by_rank)}
    )
    record = schema._RELEASED["quantiles"][1]
    keys = {"values": record.keys["values"]._replace(field="by_rank")}
    monkeypatch.setitem(schema._RELEASED, "quantiles", (renamed, Record(renamed, keys)))
    monkeypatch.delattr(_results, "Quantiles")
    for folder in "saved_v2", "7e02b5d", "saved_v4":
        path = ROOT / "tests" / "stored" / folder / "quantiles.json"
        for model in load(path), pickle.loads(path.with_suffix(".pickle").read_bytes()):
            assert type(model._fit.values) is renamed
            assert (pickle.loads(pickle.dumps(model)).quantiles_ == load(path).quantiles_).all()


def test_the_manual_lists_every_key():
    page = (ROOT / "docs" / "saved_format.md").read_text("utf-8")
    keys = re.findall(r'"(\w+)": (?:Key|_LEVELS|_MEAN)', Path(schema.__file__).read_text("utf-8"))
    assert len(keys) > 60
    assert [key for key in {*keys, *schema._RELEASED} if f"`{key}`" not in page] == []
