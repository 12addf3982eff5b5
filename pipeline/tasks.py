"""The tasks that users name on the command line."""

from pipeline import stages
from pipeline.command import Command
from pipeline.stage import Stage


class RunAll(Command):
    """Every stage that the model needs."""

    runs = (stages.Report,)

    def repeated(self) -> Stage:
        return stages.LoadData.of(self.job)


class LoadData(Command):
    runs = (stages.LoadData, stages.SplitData)


class LinkItems(Command):
    runs = (stages.LinkItems,)


class InferAssociations(Command):
    runs = (stages.InferAssociations,)


class BuildGraph(Command):
    runs = (stages.BuildGraph,)


class MineRules(Command):
    def goals(self) -> list[Stage]:
        mining = stages.MineRules.of(self.job)
        has_fuller_sheet = stages.Recommend.of(self.job).complete()
        return [mining] if has_fuller_sheet else [mining, stages.DescribeRules.of(self.job)]


class PairFeatures(Command):
    runs = (stages.PairFeatures,)


class SelectRules(Command):
    runs = (stages.SelectRules,)


class Train(Command):
    runs = (stages.Train,)


class Evaluate(Command):
    runs = (stages.Evaluate,)


class Recommend(Command):
    runs = (stages.Recommend,)


class Report(Command):
    runs = (stages.Report,)
