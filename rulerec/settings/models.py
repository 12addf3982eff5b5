"""What the settings know of each model. `rulerec.backbones.registry` has their classes, which need torch."""

FACTORS = "factors"
"""The name of a model whose base is a function that was given to `fit`."""
MODELS = {
    "bprmf": "default",
    "ncf": "default",
    "ease": "default",
    "ncr": "optional",
    "nsicf": "never",
    "srplr": "optional",
}
"""For each model, whether mined rules are added to its score."""
