"""The Luigi tasks behind `luigi --module pipeline RunAll`. Importing them loads neither pandas nor torch."""

from pipeline.backtest import Backtest
from pipeline.compare import Compare, PaperTable
from pipeline.defaults import set_defaults
from pipeline.refresh import Refresh
from pipeline.tasks import STAGE_COMMANDS, RunAll

globals().update(STAGE_COMMANDS)  # LoadData, Train and the rest, as `rulerec.workflow.stages` names them
__all__ = ["Backtest", "Compare", "PaperTable", "Refresh", "RunAll"]
__all__ += STAGE_COMMANDS

set_defaults()
