"""Embeddings, on a tiny model whose vectors are known and on a real one."""

import json
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from embedding_model import WINDOW, WORDS, skip_without_runtime, states, table_of, write_model

from treatwise import InputError
from treatwise.language import embedding
from treatwise.language.embedding import Embedder


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "tiny")


def unit(vector):
    return vector / np.linalg.norm(vector)


def random_texts(count, longest):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS[4:], rng.integers(1, longest))) for _ in range(count)]


def test_a_vector_is_the_mean_of_the_tokens_states(folder):
    (vector,) = Embedder(folder).embed(["Walks with a frame"])
    assert vector == pytest.approx(unit(states(["walks", "with", "a", "frame"], table_of()).mean(axis=0)), abs=1e-6)


def test_the_model_s_own_pooling_is_followed_or_refused(folder):
    (settings := folder / "1_Pooling" / "config.json").parent.mkdir()
    settings.write_text(json.dumps({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}))
    assert Embedder(folder).embed(["frail"])[0] == pytest.approx(unit(states(["frail"], table_of())[0]), abs=1e-6)
    settings.write_text(json.dumps({"pooling_mode_lasttoken": True}))
    with pytest.raises(InputError, match="pools by pooling_mode_lasttoken"):
        Embedder(folder)


def test_the_batch_and_the_order_change_nothing(folder):
    texts = random_texts(60, 50)
    together = Embedder(folder, cache=False).embed(texts)
    assert np.array_equal(together, Embedder(folder, cache=False, batch_tokens=1).embed(texts))
    assert np.array_equal(together[::-3], Embedder(folder).embed(texts[::-3]))


@pytest.mark.parametrize("length", [WINDOW - 2, WINDOW - 1, 3 * WINDOW])
def test_every_word_of_a_long_text_counts(folder, length):
    texts = [" ".join("frail" if k == at else "well" for k in range(length)) for at in range(-1, length)]
    plain, *changed = Embedder(folder).embed(texts)
    assert np.linalg.norm(changed - plain, axis=1).min() > 1e-3


def test_windows_fit_the_model_and_count_each_token_once():
    for tokens in range(100):
        windows = list(embedding._windows(tokens, 16))
        assert {k for part, _ in windows for k in range(part.start, part.stop)} == set(range(tokens))
        assert sum(new for _, new in windows) == tokens
        assert all(part.stop - part.start <= 16 for part, _ in windows)


def test_nothing_gives_zeros(folder):
    model = Embedder(folder)
    assert not model.embed(["", " "]).any()
    assert model.embed([]).shape == (0, 48)
    assert model.embed(["\ud800 frail"]).any()


def test_the_cache_is_private_holds_no_text_and_follows_the_model_s_content(folder, private_cache, monkeypatch):
    first = Embedder(folder).embed(["unsteady gait"])
    (file,) = private_cache.iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"unsteady" not in file.read_bytes()
    assert not np.allclose(first, Embedder(write_model(folder, seed=1)).embed(["unsteady gait"]))
    monkeypatch.delattr(Embedder, "_computed")
    assert np.array_equal(first, Embedder(write_model(folder.with_name("moved"))).embed(["unsteady gait"]))


def test_faults_say_what_to_do(folder, monkeypatch):
    with pytest.raises(InputError, match="over the limit"):
        Embedder(folder).embed(["a" * (embedding.MAX_CHARACTERS + 1)])
    with pytest.raises(InputError, match="no such folder"):
        Embedder(folder / "absent")
    (folder / "model.onnx").write_bytes(b"not a model")
    with pytest.raises(InputError, match="cannot be run"):
        Embedder(folder).embed(["frail"])
    (folder / "model.onnx").unlink()
    with pytest.raises(InputError, match="exported to ONNX"):
        Embedder(folder)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"(?s)treatwise\[embeddings\].*tfidf"):
        Embedder(folder)


def test_a_model_that_cannot_be_downloaded_is_an_error_and_telemetry_is_off_before_any_import(tmp_path):
    skip_without_runtime()
    script = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print("telemetry off:", os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
from treatwise.language.embedding import Embedder
Embedder("some/model")
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "ORT_DISABLE_TELEMETRY": "0"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert set(done.stdout.splitlines()) == {"telemetry off: 1"}
    assert "InputError: some/model: this is no folder, and no model of that name could be downloaded" in done.stderr


@pytest.mark.real_model
def test_a_real_model_gives_its_published_similarities_whatever_the_batch():
    # From the Sentence Transformers quick start, for all-MiniLM-L6-v2.
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = Embedder(cache=False).embed([*texts, *random_texts(20, 9), "word " * 600])
    assert (vectors[:3] @ vectors[:3].T)[np.triu_indices(3, 1)] == pytest.approx([0.6660, 0.1046, 0.1411], abs=2e-4)
    alone = Embedder(cache=False, batch_tokens=1).embed([*texts, *random_texts(20, 9)])
    assert alone == pytest.approx(vectors[:-1], abs=1e-6)
