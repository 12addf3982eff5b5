"""CPU seconds of each public call and command on a stored model: `python -m tests.benchmarks.calls MODEL...`."""

import os
import subprocess
import sys
import tempfile
import time

import pandas as pd

import rulerec


def timed(call):
    started = time.process_time()
    call()
    return time.process_time() - started


def command(*words):
    process = subprocess.Popen(["rulerec", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime


def report(folder, scratch):
    print(f"{folder}\n  {'load':20}{timed(lambda: rulerec.load(folder)):8.3f}")
    model = rulerec.load(folder)
    user = model.users.ids[~model.resolver.guests][0]
    other, item = model.items.ids[model.histories.popularity.argsort()[-2:]]
    order = pd.DataFrame({"user_id": [user], "item_id": item, "order_id": "new", "timestamp": model.last_day})
    calls = {
        "recommend": lambda: model.recommend(user),
        "cart": lambda: model.recommend(user, cart=[item]),
        "similar": lambda: model.similar(item),
        "explain": lambda: model.explain(user, item),
        "explain_similar": lambda: model.explain_similar(item, other, "complement"),
        "audience": lambda: model.audience(item),
        "save": lambda: model.save(f"{scratch}/model"),
        "update": lambda: model.update(order),
    }
    for name, call in calls.items():
        print(f"  {name:20}{timed(call):8.3f} at first, then {timed(call):.3f}", flush=True)
    commands = {"recommend": ["--user", user], "similar": ["--item", item], "explain": ["--user", user, "--item", item]}
    for name, flags in commands.items():
        print(f"  rulerec {name:12}{command(name, folder, *flags):8.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sys.argv[1:]:
            report(folder, scratch)
