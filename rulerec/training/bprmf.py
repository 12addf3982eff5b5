from torch import Tensor

from rulerec.training.embeddings import EmbeddingBackbone


class Bprmf(EmbeddingBackbone):
    """Matrix factorisation (Rendle et al., 2009): the dot product of a user's and an item's vectors."""

    def match(self, users: Tensor, items: Tensor) -> Tensor:
        return (
            (users * items).sum(dim=-1, keepdim=True) if items.shape[-2] == users.shape[-2] == 1 else users @ items.mT
        )
