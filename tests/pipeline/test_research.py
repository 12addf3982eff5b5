"""The paper's table, and a function of the user's as the model."""

import pandas as pd

from pipeline import PaperTable, RunAll
from tests.backbones.test_factors import SVD


def test_the_paper_s_table_has_its_six_rows_under_its_protocol(shop, capsys):
    shop.build(PaperTable, seeds=0)
    table = pd.read_csv(shop.output / "comparison.csv")
    rows = [f"{model} {variant}" for model in ("bprmf", "ncf") for variant in ("none", "two", "multi")]
    assert list(table["model"] + " " + table["variant"])[:6] == rows
    assert table["protocol"][0].startswith("one test item against 99 sampled items")
    printed = capsys.readouterr().out
    assert "Recall@5" in printed and f"{table['recall@5'][2]:.4f}" in printed


def test_a_change_to_the_model_s_file_redoes_the_training_alone(shop):
    file = shop.root / "mine.py"
    file.write_text(SVD)
    redone = ["ApplySettings", "Evaluate", "Recommend", "Report", "Train", "Tune"]
    assert shop.pending(RunAll, model=f"{file}:svd") == redone
    shop.train_quickly()
    assert shop.build(RunAll, model=f"{file}:svd") == redone
    assert shop.pending(RunAll, model=f"{file}:svd") == []
    file.write_text(SVD.replace("10", "5"))
    assert shop.pending(RunAll, model=f"{file}:svd") == redone
