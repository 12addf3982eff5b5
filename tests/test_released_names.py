"""Every name in the manual of release 0.1.0 still works. Add to these lists, and take nothing from them."""

import inspect
from functools import reduce
from pkgutil import resolve_name

import pandas as pd
import pytest
import typer

import pipeline
import rulerec
from rulerec.apps.cli import app

ARGUMENTS = {
    "kg_data:SAMPLE": None,
    "rulerec:InputError": None,
    "rulerec:read_dataset": "",
    "rulerec:fit": "dataset settings rules",
    "rulerec:load": "folder",
    "rulerec:Run": "dataset settings",
    "rulerec:Settings.from_file": "path",
    "rulerec:Settings.changed": "self changes",
    "rulerec:Recommender.recommend": "self users k items exclude",
    "rulerec:Recommender.similar": "self item k items exclude",
    "rulerec:Recommender.explain": "self user item",
    "rulerec:Recommender.history": "self user",
    "rulerec:Recommender.add_items": "self items links",
    "rulerec:Recommender.save": "self folder",
    "rulerec:Dataset.from_frames": "interactions items users associations kg entities links settings",
    "rulerec.graph.export:property_path": "",
    "rulerec.server:create_app": "model hosts",
    "rulerec.shards:on_cluster": "address",
    "rulerec.logic.dilr:infer_associations": "dataset settings seed",
    "rulerec.logic.dilr:write_inferred": "table path",
    "rulerec.logic.dilr:read_wikihop": "",
    "rulerec.logic.dilr:strongest_examples": "",
    "rulerec.logic.dilr:Dilr.fit": "",
    "rulerec.logic.dilr:Dilr.answer": "",
    "rulerec.settings.dilr:DilrSettings": "",
}
"""Each name's first arguments, in their order."""
SETTINGS = {
    "data": "language files columns day_first decimal unreviewed_products encoding",
    "split": "method date test_share valid_share",
    "linking": "trust_links min_confidence",
    "graph": "inferred_associations",
    "mining": "max_hops association derive_pairs through_behaviour pairs candidates paths_per_item",
    "features": "g last_step",
    "selection": "method soft rules skip_redundant",
    "training": "variant search l2 rule_loss_weight epochs dimensions loss new_item_weights",
    "evaluation": "candidates sampled max_users",
    "recommend": "k repeats",
    "ncr": "premises feedback liked_from clause logic_weight",
    "nsicf": "nodes rules negatives personalised",
    "srplr": "backbone logic window dropout logic_weight negated",
    "dilr": "hops encoder width beam steps learning_rate per_item min_score",
}
CHOICES = {
    "model": "bprmf ncf ease ncr nsicf srplr",
    "device": "cpu cuda",
    "preset": "paper",
    "split.method": "hold_out leave_one_out date new_items",
    "features.g": "log identity",
    "features.last_step": "probability indicator",
    "selection.method": "chi_square linear sigmoid",
    "training.variant": "multi two selection equal hard none",
    "training.loss": "softmax bpr",
    "evaluation.candidates": "all sampled new",
    "ncr.feedback": "explicit implicit",
    "ncr.clause": "horn equivalent reversed",
    "srplr.backbone": "sasrec gru4rec",
}
COMMANDS = {
    "check": "--config",
    "link": "--output --config",
    "recommend": "--user --history --all-users -k --items --exclude --repeats --no-repeats --fallback --no-reasons",
    "explain": "--user --history --item --fallback --format",
    "similar": "--item -k --items --exclude --format",
    "add-items": "--output --links --config",
    "export": "--output --purchases",
    "serve": "--host --port --allow-host",
}
TASKS = """RunAll LoadData LinkItems InferAssociations BuildGraph MineRules PairFeatures SelectRules Train Evaluate
    Recommend Report Compare"""
FLAGS = "dataset output_dir config model max_hops seed rules device cluster force"


def words(text):
    return set(text.split())


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_python_name_keeps_its_place_and_its_arguments(name):
    found = resolve_name(name)
    if ARGUMENTS[name] is not None:
        released = ARGUMENTS[name].split()
        assert list(inspect.signature(found).parameters)[: len(released)] == released


def test_the_settings_keep_their_keys_and_their_choices():
    defaults = rulerec.Settings().model_dump()
    for section, keys in SETTINGS.items():
        assert words(keys) <= set(defaults[section])
    for key, choices in CHOICES.items():
        for choice in words(choices):
            values = reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), choice)
            assert reduce(getattr, key.split("."), rulerec.Settings(**values)) == choice


def test_the_commands_keep_their_options():
    commands = typer.main.get_command(app).commands
    for name, options in COMMANDS.items():
        assert words(options) <= {
            text for option in commands[name].params for text in option.opts + option.secondary_opts
        }


def test_the_tasks_keep_their_flags():
    for name in words(TASKS):
        assert words(FLAGS) <= set(getattr(pipeline, name).get_param_names())
    assert words("models variants rule_counts seeds") <= set(pipeline.Compare.get_param_names())


def test_a_run_keeps_its_stages_and_their_columns(shop_run):
    for stage in words("split links graph mined features selected trained"):
        assert getattr(shop_run, stage) is not None
    assert words("ndcg@10 recall@10") <= set(shop_run.evaluation.metrics["test"])
    assert words("user_id rank item_id title score reason") <= set(shop_run.recommendations.lists)
    columns = "rule description hops association support confidence lift selection_score weight share example enabled"
    assert words(columns) <= set(shop_run.recommendations.rules)


def test_a_model_answers_the_released_calls(shop_run):
    model = rulerec.Recommender(*shop_run.trained.model.stored)
    lists = model.recommend(history=["i001", "gone"], exclude=["i011"], repeats=True, unknown="fallback", reasons=False)
    assert list(lists) == ["user_id", "rank", "item_id", "title", "score"]
    assert list(model.history("u001")) == ["item_id", "title"]
    assert words("rank item_id title score reason") <= set(model.similar("i001", k=5))

    why = model.explain(None, "i011", history=["i001"])
    part = why.contributions[0]
    assert words("score base contributions reason") <= set(why.to_dict())
    assert words("rule value text paths") <= set(vars(part))
    assert words("nodes labels steps probability customers") <= set(vars(part.paths[0]))
    assert why.to_json() and "item:i001" in why.to_networkx()

    model.add_items(pd.DataFrame({"item_id": ["N1"], "title": ["Oak Case"], "brand": ["Brand 1"]}))
    assert model.recommend(history=["i001"], items=["N1"])["item_id"].tolist() == ["N1"]
