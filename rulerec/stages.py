"""The stages that span several layers. The pipeline and `rulerec.fit` both call these."""

from rulerec.model.batch import Recommendations, mined_sheet, recommend
from rulerec.training.trained import Trained, evaluate, train

__all__ = ["Recommendations", "Trained", "evaluate", "mined_sheet", "recommend", "train"]
