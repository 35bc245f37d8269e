import dataclasses
import functools
import json

import numpy as np
import pyarrow as pa
import pytest
from hustings.models import layout
from hustings.models.model import Model
from hustings.models.text import Analyzer
from hustings.models.topics import fit_topics
from hustings.schemas.errors import ModelError, SettingsError
from hustings.services.fitting import fit

from tests.models.ideology import simulated


@functools.cache
def model():
    table, truth = simulated.parliament()
    follows = simulated.follows(simulated.public(100), truth)
    return fit(simulated.posts_by(truth), table, "Left,Right", follows=follows)


def test_a_saved_model_is_the_same_model(tmp_path):
    model().save(tmp_path / "a.model")
    loaded, text = Model.load(tmp_path / "a.model"), " ".join(simulated.WORDS[:20])
    assert loaded.fingerprint == model().fingerprint
    assert loaded.explain(text) == model().explain(text)
    assert loaded.politicians_table() == model().politicians_table()
    assert loaded.terms_table() == model().terms_table()
    assert loaded.roster.find(pa.array(["@LEFT1", "", None])).tolist() == [1, -1, -1]
    assert [path.name for path in tmp_path.iterdir()] == ["a.model"]


def records(field):
    if isinstance(field, layout.Record):
        yield field
        for inner in field.fields.values():
            yield from records(inner)
    elif isinstance(field, layout.Mapped):
        yield from records(field.entry)


def test_the_layout_names_every_field():
    for record in records(layout.Record(Model, "", **layout.MODEL)):
        assert set(record.fields) == {field.name for field in dataclasses.fields(record.kind)}


def test_a_tuple_of_parts_keeps_its_order():
    listed = layout.Listed(layout.Value())
    assert listed.read(listed.write(range(12), "axes"), "axes") == tuple(range(12))


def test_each_part_has_its_own_fingerprint():
    def changed(**parts):
        other, names = dataclasses.replace(model(), **parts), ("text", "lexicon", "topics")
        assert other.fingerprint != model().fingerprint
        prints = {name: f"{name}_fingerprint" for name in names}
        return [n for n in names if getattr(other, prints[n]) != getattr(model(), prints[n])]

    assert changed(topics=fit_topics(["high rents"], ["Housing"], None, Analyzer())) == ["topics"]
    assert changed(lexicon=dataclasses.replace(model().lexicon, prior=9.0)) == ["lexicon"]
    assert changed(text=model().text.model_copy(update={"stop_words": ()})) == ["text"]
    assert changed(network_share=0.5) == []


def rewritten(path, change):
    model().save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    change(arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays)


def test_a_newer_format_is_refused(tmp_path):
    def newer(arrays):
        header = json.loads(arrays["header"].tobytes()) | {"hustings_model": 99}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)

    rewritten(tmp_path / "a.model", newer)
    with pytest.raises(ModelError, match=r"format 99.*Upgrade"):
        Model.load(tmp_path / "a.model")


@pytest.mark.parametrize(
    "change",
    [
        lambda arrays: arrays.pop("lexicon.weights"),
        lambda arrays: arrays.update({"lexicon.weights": arrays["lexicon.weights"][:3]}),
        lambda arrays: arrays.update({"lexicon.weights": np.array([{}], object)}),  # a pickle
        lambda arrays: arrays.update(header=np.frombuffer(b"[1]", np.uint8)),
    ],
)
def test_an_altered_file_is_refused(tmp_path, change):
    rewritten(tmp_path / "a.model", change)
    with pytest.raises(ModelError, match="damaged"):
        Model.load(tmp_path / "a.model")


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b"author,party\n", lambda b: b[:-900]])
def test_a_file_that_is_no_model_is_refused(tmp_path, damage):
    path = tmp_path / "a.model"
    model().save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelError, match="not a Hustings model"):
        Model.load(path)


def test_a_missing_file_or_folder_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"absent\.model"):
        Model.load(tmp_path / "absent.model")
    with pytest.raises(SettingsError, match="Cannot write"):
        model().save(tmp_path / "absent" / "a.model")
