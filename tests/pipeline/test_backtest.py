import pandas as pd
import pytest

import rulerec
from pipeline import Backtest
from tests.pipeline.shop import SETTINGS


def test_each_window_is_measured_as_a_run_on_the_orders_up_to_its_end_would_be(shop, capsys):
    (shop.root / "settings.toml").write_text(SETTINGS.replace("epochs = 1,", "epochs = 1, variant = 'none',"))
    before = shop.published()
    assert shop.build(Backtest, windows=2, days=10).count("Train") == 2
    assert shop.published().items() > before.items() and len(shop.history()) == 1
    table = pd.read_csv(shop.output / "backtest.csv", index_col="window")
    assert list(table["first_day"][:2]) == ["2023-10-26", "2023-11-05"]
    assert list(table["last_day"][:2]) == ["2023-11-04", "2023-11-14"]
    gains = (table["model"] - table[table["best_baseline"].iloc[0]])[:2]
    assert list(table["gain"]) == pytest.approx([*gains, gains.mean(), gains.std()], abs=1e-4)
    assert f"{gains.mean():+.4f} on average" in capsys.readouterr().out
    assert (shop.output / "backtest.html").read_text().count('class="whisker"') == 2

    orders = shop.root / "data" / "interactions.csv"
    rows = pd.read_csv(orders)
    rows[pd.to_datetime(rows["timestamp"], unit="s") < "2023-11-05"].to_csv(orders, index=False)
    shop_settings = rulerec.Settings.from_file(shop.root / "settings.toml")
    settings = shop_settings.changed({"split": {"method": "date", "date": "2023-10-26"}})
    metrics = rulerec.Run(rulerec.read_dataset(shop.root / "data"), settings).evaluation.metrics
    assert table.loc["1", "customers"] == metrics["users"]
    assert table.loc["1", "model"] == pytest.approx(metrics["test"]["ndcg@10"], abs=1e-5)


def test_more_windows_than_the_orders_hold_are_refused_before_any_training(shop):
    before = shop.finished()
    assert "span 60 days" in shop.fail(Backtest, windows=6, days=10) and shop.finished() == before
