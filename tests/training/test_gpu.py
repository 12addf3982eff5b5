"""Training on a GPU. These tests are skipped on a machine that has none."""

import os
import subprocess
import sys

import pandas as pd
import pytest
import torch

import rulerec
from rulerec.settings import MODELS
from tests.shops import QUICK, dated_frames, shop

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CASES = {name: {"model": name} for name in MODELS}
CASES |= {f"{name}+rules": {"model": name, "training": {"variant": "multi"}} for name in ("ncr", "srplr")}
CASES |= {
    "gru4rec": {"model": "srplr", "srplr": {"backbone": "gru4rec"}},
    "bpr": {"training": {"loss": "bpr"}},
    "paper": {"preset": "paper"},
}
ANSWER = "import rulerec, sys; rulerec.load(sys.argv[1]).recommend().to_parquet(sys.argv[2])"


def run_on(device, dataset, changes):
    return rulerec.Run(dataset, QUICK.changed(changes).changed({"device": device}))


@pytest.mark.parametrize("changes", CASES.values(), ids=CASES)
def test_a_model_learns_as_well_as_on_the_cpu_and_answers_without_a_gpu(changes, tmp_path):
    dataset = shop(users=600)
    run = run_on("cuda", dataset, changes)
    assert all(weights.is_cuda for weights in run.tuned.weights.values())
    on_cpu = run_on("cpu", dataset, changes).evaluation.metrics["test"]["ndcg@10"]
    assert run.evaluation.metrics["test"]["ndcg@10"] == pytest.approx(on_cpu, abs=0.03)

    run.model.save(tmp_path / "model")
    command = [sys.executable, "-c", ANSWER, tmp_path / "model", tmp_path / "lists.parquet"]
    subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    assert pd.read_parquet(tmp_path / "lists.parquet")["score"].to_numpy() == pytest.approx(
        run.model.recommend()["score"].to_numpy(), abs=1e-2
    )


def test_training_through_windows_of_time_leaves_the_callers_random_numbers_alone():
    torch.cuda.manual_seed(12345)
    before = torch.cuda.get_rng_state()
    model = run_on("cuda", rulerec.Dataset.from_frames(**dated_frames()), {}).model
    assert torch.equal(torch.cuda.get_rng_state(), before)
    assert len(model.recommend("u001")) == 10
