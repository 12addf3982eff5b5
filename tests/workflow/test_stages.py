import json

import pytest

import rulerec
from rulerec import InputError, Settings
from rulerec.settings.section import Section
from rulerec.support import limits
from rulerec.workflow.stage import MODELS_OWN
from rulerec.workflow.stages import STAGES
from tests.pipeline.shop import SETTINGS, write_dataset


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages") / "data"
    write_dataset(folder)
    return rulerec.read_dataset(folder)


def declared(name, settings):
    """The settings in a stage's hash, its own and those of the stages before it."""
    own = {settings.model if key == MODELS_OWN else key for key in STAGES[name].reads}
    return own.union(*(declared(need, settings) for need in STAGES[name].needs(settings)))


def keys_of(values):
    for section, inner in values.items():
        yield from (f"{section}.{key}" for key in inner) if isinstance(inner, dict) else [section]


def undeclared(keys, name, settings):
    """The device changes no result, and inferred associations change which stages are needed."""
    hashed = declared(name, settings) | {"device", "graph.inferred_associations"}
    return {key for key in keys if key not in hashed and key.partition(".")[0] not in hashed}


@pytest.mark.parametrize("model", ["bprmf", "ncr"])
def test_a_stage_declares_every_setting_that_it_reads_or_stores(dataset, model, monkeypatch, tmp_path):
    (tmp_path / "settings.toml").write_text(SETTINGS)
    settings = Settings.from_file(tmp_path / "settings.toml").changed({"model": model})
    prefixes = {
        id(settings): "",
        **{id(section): f"{name}." for name, section in settings if isinstance(section, Section)},
    }
    read = set()

    def traced(section, key):
        value = object.__getattribute__(section, key)
        if id(section) in prefixes and key in type(section).model_fields and not isinstance(value, Section):
            read.add(prefixes[id(section)] + key)
        return value

    run = rulerec.Run(dataset, settings)
    monkeypatch.setattr(Section, "__getattribute__", traced)
    wanted = {"trained", "evaluation", "recommendations"}
    for name in reversed(STAGES):
        wanted.update(STAGES[name].needs(settings) if name in wanted else ())
    for name in [name for name in STAGES if name in wanted and name != "dataset"]:
        read.clear()
        getattr(run, name)
        assert not undeclared(set(read), name, settings), name
    assert "training.variant" in read  # the trace sees what is read

    run.model.save(tmp_path / "model")
    stored = json.loads((tmp_path / "model" / "model.json").read_text())["settings"]
    assert not undeclared(keys_of(stored), "model", settings)


@pytest.mark.parametrize(("settings", "message"), [({"model": "ease"}, "96 items"), ({"device": "cuda:99"}, "cuda:99")])
def test_what_cannot_be_trained_is_refused_before_any_stage(dataset, monkeypatch, settings, message):
    monkeypatch.setattr(limits, "MOST_EASE_ITEMS", 95)
    run = rulerec.Run(dataset, Settings(**settings))
    with pytest.raises(InputError, match=message):
        run.recommendations  # noqa: B018
    assert set(vars(run)) & set(STAGES) == {"dataset"}


def test_a_run_has_no_other_attributes(dataset):
    assert not hasattr(rulerec.Run(dataset), "trianed")
