"""What the test figures come to, in words."""

from collections.abc import Mapping

from rulerec.evaluation.metrics import Gain
from rulerec.ranking.baselines import NAMES
from rulerec.support.terminal import table_lines

FEWEST_USERS = 20
"""With fewer, a bootstrap interval is far too narrow."""
TITLES = {"ndcg@10": "NDCG@10", "recall@10": "Recall@10", "hit_rate@10": "Hit rate@10"}


def verdict(best_baseline: str, over_baseline: Gain, over_backbone: Gain | None, has_terms: bool, users: int) -> str:
    """First against the best baseline, then against the backbone. `over_backbone` is None without mined rules."""
    name = NAMES[best_baseline]
    if users < FEWEST_USERS:
        return f"Too few customers were tested to say whether the model beats the best baseline ({name})."
    outcome = _outcome(over_baseline, "beats", "loses to", "is not clearly different from")
    first = f"The model {outcome} the best baseline, {name}: {_figure(over_baseline)}."
    if over_backbone is None:
        return f"{first} It ran without mined rules."
    if not has_terms:
        return f"{first} No rule adds to the known items' scores, so the backbone ranks them alone."
    outcome = _outcome(over_backbone, "helped", "hurt", "made no clear difference")
    return f"{first} Against its backbone alone, the rules {outcome}: {_figure(over_backbone)}."


def scores_lines(figures: Mapping[str, Mapping[str, float]], titles: Mapping[str, str] = TITLES) -> list[str]:
    """A table with a line for the model and each baseline, under their names in words."""
    return table_lines({NAMES.get(name, name.replace("_", " ")): own for name, own in figures.items()}, titles)


def _outcome(gain: Gain, better: str, worse: str, unclear: str) -> str:
    return better if gain.low > 0 else worse if gain.high < 0 else unclear


def _figure(gain: Gain) -> str:
    return f"NDCG@10 {gain.mean:+.4f} (95% interval {gain.low:+.4f} to {gain.high:+.4f})"
