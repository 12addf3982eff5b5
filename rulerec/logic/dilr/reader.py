"""The attentive reader: finds chains of passages that lead from the subject to each candidate.

Shapes are named by letters: Q questions, N passages, L tokens, V word numbers, C candidates, K paths, D width.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rulerec.logic.dilr.batches import Batch

MASKED = -1e4
TINY = 1e-6


class Entities(NamedTuple):
    """The subject, the candidates or the bridges: some words with weights that sum to 1, and a vector."""

    words: Tensor  # [Q, entity, V]
    vector: Tensor  # [Q, entity, D]


class Mentions(NamedTuple):
    """How each passage speaks of each entity."""

    gate: Tensor  # [Q, entity, N], 0 if they share no word
    attention: Tensor  # [Q, entity, N, L]
    vector: Tensor  # [Q, entity, N, D]
    word: Tensor  # [Q, entity, N], the entity's heaviest word that the passage has


class Hop(NamedTuple):
    """One passage on each path, entered at one mention and left at another."""

    passage: Tensor  # [Q, K]
    source_word: Tensor  # [Q, K]
    source: Tensor  # [Q, K, D]
    target: Tensor  # [Q, K, C, D], with C = 1 for a bridge, which serves every candidate

    def select(self, paths: Tensor) -> "Hop":
        return Hop(*(pick(part, paths) for part in self))


class Paths(NamedTuple):
    """The kept paths of one length."""

    hops: list[Hop]
    gate: Tensor  # [Q, K, C]
    end_word: Tensor  # [Q, K, C]


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[q, index[q]]` for each question q."""
    offsets = torch.arange(len(values)).view(-1, *[1] * (index.dim() - 1)) * values.shape[1]
    return values.flatten(0, 1).index_select(0, (index + offsets).flatten()).unflatten(0, index.shape)


class Similarity(nn.Module):
    """The part of `w1.x + w2.y + w3.(x*y)` that a softmax over y can see, as a vector to multiply y by."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alone = nn.Parameter(torch.zeros(width))
        self.together = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.alone + self.together * x


class Encoder(nn.Module):
    """A bidirectional GRU whose backward half starts at each text's last word, however long the padding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ahead = nn.GRU(width, width // 2, batch_first=True)
        self.back = nn.GRU(width, width // 2, batch_first=True)

    def forward(self, vectors: Tensor, texts: Tensor) -> Tensor:
        tokens = pick(vectors, texts).flatten(0, 1)
        lengths = (texts > 0).sum(-1).view(-1, 1)
        mirror = (lengths - 1 - torch.arange(texts.shape[-1])) % texts.shape[-1]
        halves = self.ahead(tokens)[0], pick(self.back(pick(tokens, mirror))[0], mirror)
        return torch.cat(halves, -1).unflatten(0, texts.shape[:2])


class ContextAttention(nn.Module):
    """Finds entities in passages, by exact match and by similarity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.similarity = Similarity(width)
        self.gate = nn.Linear(3 * width, 1)
        self.strictness = nn.Parameter(torch.tensor(0.0))

    def forward(self, entities: Entities, passages: Tensor, tokens: Tensor, contains: Tensor) -> Mentions:
        words = passages[:, None].expand(-1, entities.words.shape[1], -1, -1)
        matched = entities.words.gather(2, words.flatten(2)).view_as(words)
        similar = (self.similarity(entities.vector) @ tokens.flatten(1, 2).mT).view_as(words)
        attention = (similar + (matched + TINY).log()).masked_fill(words == 0, MASKED).softmax(-1)
        found = torch.einsum("qenl,qnld->qend", attention, tokens)
        sought = entities.vector[:, :, None].expand_as(found)
        relevant = self.gate(torch.cat([sought, found, sought * found], -1)).squeeze(-1).sigmoid()
        shared = entities.words @ contains.mT
        gate = relevant * (shared > 0) * shared.clamp(TINY, 1) ** self.strictness.exp()
        return Mentions(gate, attention, found, words.gather(3, matched.argmax(3, keepdim=True)).squeeze(3))


class BridgeAttention(nn.Module):
    """Moves from the mention at which a passage was entered to the words by which to leave it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.similarity = Similarity(width)

    def forward(self, source: Tensor, entry: Tensor, words: Tensor, tokens: Tensor, bridging: Tensor) -> Entities:
        prior = pick(bridging, words)
        similar = (tokens * self.similarity(source)[:, :, None]).sum(-1)
        attention = (similar + prior + (1 + TINY - entry).log()).softmax(-1) * (prior > MASKED)
        return Entities(_bag(words, attention, bridging), (attention[..., None] * tokens).sum(2))


class Reader(nn.Module):
    def __init__(self, width: int, hops: int, beam: int) -> None:
        super().__init__()
        self.beam = beam
        self.encode = Encoder(width)
        self.token_attention = nn.Linear(width, 1, bias=False)
        self.find_candidates = ContextAttention(width)
        self.find_sources = nn.ModuleList(ContextAttention(width) for _ in range(hops))
        self.find_bridges = nn.ModuleList(BridgeAttention(width) for _ in range(hops - 1))

    def forward(self, batch: Batch, vectors: Tensor, rarity: Tensor) -> list[Paths]:
        """The best paths of each length. `vectors` [Q, V, D] and `rarity` [Q, V] describe the numbered words."""
        tokens = self.encode(vectors, batch.passages)
        contains = _bag(batch.passages, (batch.passages > 0).float(), rarity).clamp(max=1)
        context = batch.passages, tokens, contains
        sources = self._name(batch.subject, vectors, rarity)
        ends = self.find_candidates(self._name(batch.candidates, vectors, rarity), *context)
        # A word can bridge only if a second passage has it, and the subject's own words lead nowhere new.
        bridging = rarity.masked_fill((contains.sum(1) < 2) | (sources.words[:, 0] > 0), MASKED)

        count = batch.passages.shape[1]
        gate = torch.ones(len(tokens), 1)
        hops: list[Hop] = []
        found = []
        for length, find in enumerate(self.find_sources, 1):
            mentions = find(sources, *context)
            onward = gate[..., None] * mentions.gate
            for hop in hops:  # No path reads a passage twice.
                onward = onward.scatter(2, hop.passage[..., None], 0)
            kept = onward.flatten(1).argsort(dim=1, descending=True, stable=True)[:, : self.beam]
            hops = [hop.select(kept // count) for hop in hops]
            passage = kept % count
            gate, entry, source, word = (
                pick(part.flatten(1, 2), kept) for part in (onward, mentions.attention, mentions.vector, mentions.word)
            )
            end_gate, end, end_word = (
                pick(part.transpose(1, 2), passage) for part in (ends.gate, ends.vector, ends.word)
            )
            found.append(Paths([*hops, Hop(passage, word, source, end)], gate[..., None] * end_gate, end_word))
            if length < len(self.find_sources):
                words = pick(batch.passages, passage)
                text = pick(tokens, passage)
                sources = self.find_bridges[length - 1](source, entry, words, text, bridging)
                hops.append(Hop(passage, word, source, sources.vector[:, :, None]))
        return found

    def _name(self, texts: Tensor, vectors: Tensor, rarity: Tensor) -> Entities:
        """Token attention: which words of a name matter."""
        tokens = self.encode(vectors, texts)
        logits = self.token_attention(tokens).squeeze(-1) + pick(rarity, texts)
        attention = logits.masked_fill(texts == 0, MASKED).softmax(-1) * (texts > 0)
        return Entities(_bag(texts, attention, rarity), (attention[..., None] * tokens).sum(2))


def _bag(texts: Tensor, weights: Tensor, vocabulary: Tensor) -> Tensor:
    """Add up each text's token weights by word: [Q, text, L] to [Q, text, V]."""
    return weights.new_zeros(*texts.shape[:2], vocabulary.shape[1]).scatter_add(2, texts, weights)
