import sys

import pytest
import torch

from rulerec.logic.dilr import Dilr
from rulerec.settings.dilr import DilrSettings
from rulerec.support.errors import InputError
from tests.logic.dilr.stories import make_questions

QUESTIONS = make_questions(1, 16, seed=0)


@pytest.mark.parametrize("stored_as", [torch.float32, torch.bfloat16, torch.float16])
def test_an_encoder_stays_frozen_and_gives_vectors_to_unseen_words(tmp_path, stored_as):
    transformers = pytest.importorskip("transformers")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tutor", "boss", "##es"]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    encoder = transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).eval()
    encoder.to(stored_as).save_pretrained(tmp_path)
    encoder.float()

    vectors = Dilr.fit(QUESTIONS, DilrSettings(encoder=str(tmp_path), steps=2)).words.vectors
    for found, numbers in zip(vectors(["tutor", "bosses"]), [[2, 5, 3], [2, 6, 7, 3]], strict=True):
        mean = encoder(torch.tensor([numbers])).last_hidden_state[0].mean(0)
        assert torch.allclose(found, vectors.project((mean - mean.mean()) / mean.std(correction=0)), atol=1e-4)


def test_a_folder_with_no_encoder_is_refused(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(InputError, match="cannot be loaded"):
        Dilr.fit(QUESTIONS, DilrSettings(encoder=str(tmp_path)))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"rulerec\[text\]"):
        Dilr.fit(QUESTIONS, DilrSettings(encoder="any"))
