"""What the name of a shop's list, such as `also_viewed`, says about the items on it."""

import re

_ASSOCIATIONS = {
    "after_viewing": ("after.?view", "substitute"),
    "also_viewed": ("also.?view", "substitute"),
    "substitute": ("substitut|alternativ|similar|up.?sell", "substitute"),
    "bought_together": ("(bought|buy).?together", "complement"),
    "also_bought": ("also.?(bought|buy)", ""),  # it mixes complements with substitutes
    "accessory": ("complement|accessor|cross.?sell", "complement"),
}


def association_type(name: str) -> str:
    """Which of the known kinds of association list a name tells of, or empty text."""
    return next((kind for kind, (pattern, _) in _ASSOCIATIONS.items() if re.search(pattern, name, re.I)), "")


def association_role(name: str) -> str:
    """Either "substitute" or "complement", where an association's name tells, else empty."""
    kind = association_type(name)
    return _ASSOCIATIONS[kind][1] if kind else ""
