"""Real text embeddings: the summary lines of installed libraries' docstrings, through a small model."""

import io
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from kmlib._files import write_atomically

N_TEXTS = 20_000
_MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX build of sentence-transformers/all-MiniLM-L6-v2
_LIBRARIES = (
    "numpy",
    "scipy",
    "sklearn",
    "pandas",
    "matplotlib",
    "numba",
    "pyarrow",
    "IPython",
    "pygments",
    "prompt_toolkit",
    "tornado",
    "openpyxl",
    "seaborn",
    "fontTools",
    "PIL",
    "joblib",
    "zmq",
)
_SUMMARY = re.compile(r':\n +r?"""\s*([^\n"]{20,120})["\n]')
_BATCH = 64


def load_embeddings() -> np.ndarray:
    """Unit vectors of 384 columns. The first call downloads the model; later ones read a cache."""
    path = user_cache_path("kmlib") / "docstring_embeddings.npy"
    if not path.exists():
        content = io.BytesIO()
        np.save(content, _embed(_summaries()))
        write_atomically(path, content.getvalue())
    return np.load(path)


def _summaries() -> list[str]:
    """Distinct lines, in a seeded order."""
    specs = filter(None, map(find_spec, _LIBRARIES))
    files = (path for spec in specs for path in Path(str(spec.origin)).parent.rglob("*.py"))
    lines = sorted({line.strip() for path in files for line in _SUMMARY.findall(path.read_text("latin-1"))})
    return [lines[i] for i in np.random.default_rng(0).permutation(len(lines))[:N_TEXTS]]


def _embed(texts: list[str]) -> np.ndarray:
    """Each text's mean token vector, normalised. Texts of one length share a batch, so none is padded."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"), options)
    tokens = [np.array(encode(text).ids, np.int64) for text in texts]
    lengths = np.array(list(map(len, tokens)))
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
            ids = np.array([tokens[row] for row in batch])
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            vectors[batch] = session.run(None, feed)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
