import shutil

from pipeline import Recommend, RunAll
from rulerec.ranking import ranker
from rulerec.shards.cluster import Cluster
from tests.pipeline.clusters import loopback_cluster


def test_every_stage_that_divides_runs_on_the_cluster_to_the_same_results(shop, monkeypatch):
    monkeypatch.setattr(ranker, "ROWS_PER_SHARD", 50)
    shop.build(Recommend, force=True)
    shop.build(RunAll)
    expected = shop.published()
    sharing = Cluster.sharing
    sent = set()

    def watched(cluster, function, shared):
        sent.add(function.__module__.removeprefix("rulerec."))
        return sharing(cluster, function, shared)

    monkeypatch.setattr(Cluster, "sharing", watched)
    shutil.rmtree(shop.output)
    with loopback_cluster(1) as cluster:  # tests/shards has several workers, each of which is slow to start
        shop.build(RunAll, cluster=cluster.scheduler_address)
    assert sent >= {
        "ingest.readers.rdf.dumps",
        "rules.mining.search",
        "rules.features",
        "ranking.ranker",
        "model.lists",
        "model.published",
    }
    assert shop.published() == expected
