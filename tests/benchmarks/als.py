"""ALS as the base: `luigi --module pipeline Compare --models tests/benchmarks/als.py:factors --dataset FOLDER`."""

from implicit.als import AlternatingLeastSquares


def factors(purchases):
    als = AlternatingLeastSquares(factors=64, regularization=50, alpha=10, random_state=0)
    als.fit(purchases, show_progress=False)
    return als.user_factors, als.item_factors
