"""A tiny embedding model, written out as ONNX, whose vectors can be worked out by hand.

A token's state is its row of `TABLE` plus the largest of each dimension over the window, so padding would show.
"""

import json
import re
from importlib.util import find_spec

import numpy as np
import pytest

from treatwise.examples.statin_notes.phrasings import PHRASINGS

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(set(re.findall("[a-z]+", f"{PHRASINGS} she her".lower())))]
WINDOW = 18


def skip_without_runtime():
    if not find_spec("onnxruntime"):  # not importorskip: its telemetry must be turned off before it is imported
        pytest.skip("onnxruntime has no build for this Python")


def table_of(seed=0, size=48):
    return np.random.default_rng(seed).normal(size=(len(WORDS), size)).astype("<f4")


def states(words, table):
    rows = table[[WORDS.index(word) for word in ("[CLS]", *words, "[SEP]")]].astype(float)
    return rows + rows.max(axis=0)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    """Protocol buffers, from pairs of a field's number and its value."""
    parts = []
    for number, value in fields:
        value = value.encode() if isinstance(value, str) else value
        is_number = isinstance(value, int)
        parts += [
            _varint(number << 3 | 2 * (not is_number)),
            _varint(value) if is_number else _varint(len(value)) + value,
        ]
    return b"".join(parts)


def _value(name, element):
    return _message((1, name), (2, _message((1, _message((1, element))))))


def write_model(folder, seed=0):
    skip_without_runtime()
    table = table_of(seed)
    axes = _message((1, "axes"), (8, 1), (20, 7))
    graph = _message(
        (1, _message((1, "table"), (1, "input_ids"), (2, "rows"), (4, "Gather"))),
        (1, _message((1, "rows"), (2, "top"), (4, "ReduceMax"), (5, axes))),
        (1, _message((1, "rows"), (1, "top"), (2, "last_hidden_state"), (4, "Add"))),
        (2, "tiny"),
        (5, _message(*((1, size) for size in table.shape), (2, 1), (8, "table"), (9, table.tobytes()))),
        (11, _value("input_ids", 7)),
        (12, _value("last_hidden_state", 1)),
    )
    tokenizer = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0},
        "padding": None,
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": {word: k for k, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": WINDOW}))
    return folder
