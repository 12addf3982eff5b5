"""The settings of an experiment."""

from pydantic import Field

from rulerec.settings.section import Section


class ExperimentSettings(Section):
    name: str = ""
    """Another name draws other groups."""
    holdout: float = Field(0, ge=0, lt=1)
    """The share of customers who get the baseline's list. With 0 there is no experiment."""
