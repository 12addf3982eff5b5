"""What the reader knows of a word out of context: its rarity and its vector."""

import math
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rulerec.logic.dilr.batches import Numbered, tokenise
from rulerec.support.errors import InputError

MIN_QUESTIONS = 5
"""A word in fewer training questions has no vector of its own, so that names are matched and not memorised."""


class Words(nn.Module):
    def __init__(self, questions: Sequence[Numbered], width: int, encoder: str | None) -> None:
        super().__init__()
        passages = {passage for question in questions for passage in question.passages}
        self.passage_count = len(passages)
        self.passages_with = Counter(word for passage in passages for word in set(tokenise(passage)))
        self.vectors = PretrainedVectors(encoder, width) if encoder else LearnedVectors(questions, width)

    def forward(self, words: list[str]) -> tuple[Tensor, Tensor]:
        """Each word's vector, and the logarithm of its inverse document frequency."""
        rarity = [math.log((self.passage_count + 2) / (self.passages_with[word] + 1)) for word in words]
        return self.vectors(words), torch.tensor(rarity).log()


class LearnedVectors(nn.Module):
    def __init__(self, questions: Sequence[Numbered], width: int) -> None:
        super().__init__()
        counts = Counter(word for question in questions for word in question.words)
        common = sorted(word for word, count in counts.items() if count >= MIN_QUESTIONS)
        self.rows = {word: row for row, word in enumerate(common, 1)}
        self.table = nn.Embedding(len(common) + 1, width)

    def forward(self, words: list[str]) -> Tensor:
        return self.table(torch.tensor([self.rows.get(word, 0) for word in words]))


class PretrainedVectors(nn.Module):
    """A learned projection of a frozen encoder's mean output for the word alone, computed once a word."""

    def __init__(self, name: str, width: int) -> None:
        super().__init__()
        try:
            from transformers import AutoModel, AutoTokenizer
        except ImportError as error:
            raise InputError(f"The encoder {name!r} needs transformers: pip install 'rulerec[text]'.") from error
        try:
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The encoder {name!r} cannot be loaded: {str(error).splitlines()[0]} "
                "Set `encoder` to a Hugging Face model's name or folder, with safetensors weights."
            ) from error
        # In a tuple, out of reach of the optimiser and of train(). Weights may be stored in half precision.
        self.frozen = (tokenizer, model.float())
        self.known: dict[str, Tensor] = {}
        self.project = nn.Linear(model.config.hidden_size, width)

    def forward(self, words: list[str]) -> Tensor:
        new = sorted((word for word in words if word not in self.known), key=len)
        for start in range(0, len(new), 128):
            some = new[start : start + 128]
            self.known.update(zip(some, self._encode(some), strict=True))
        return self.project(torch.stack([self.known[word] for word in words]))

    @torch.no_grad()
    def _encode(self, words: list[str]) -> Tensor:
        tokenizer, model = self.frozen
        pieces = tokenizer(words, padding=True, truncation=True, max_length=16, return_tensors="pt")
        total = (model(**pieces).last_hidden_state * pieces["attention_mask"][..., None]).sum(1)
        return nn.functional.layer_norm(total, total.shape[1:])
