"""The kernel that hashes many ids at once agrees with hashlib."""

import hashlib

import pytest

from kmlib._model import _hashing


@pytest.mark.parametrize("alphabet", ["abcdefg-\0", "aé€\U0001f600\ud83d\ude00"], ids=["ascii", "any"])
def test_texts_of_every_length(alphabet, monkeypatch):
    monkeypatch.setattr(_hashing, "_MANY", 0)
    texts = [(alphabet * 50)[size % 7 :][:size] for size in range(200)]
    digests = [hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8) for text in texts]
    assert _hashing.digests_of(texts).astype("<i8").tobytes() == b"".join(each.digest() for each in digests)
