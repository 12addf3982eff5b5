"""DILR, which infers associations from text. The other logic models are backbones."""
