"""Finds a sentence-embedding model's files, in a folder or on the Hugging Face hub, and says what is in them."""

import hashlib
import mmap
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from treatwise.errors import InputError
from treatwise.extras import require
from treatwise.files import FilePath, read_json

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_LIMITS = {
    "config.json": "max_position_embeddings",
    "tokenizer_config.json": "model_max_length",
    "sentence_bert_config.json": "max_seq_length",
}
_LONGEST_WINDOW = 256  # attention costs the square of it, and sentence models are seldom trained on more
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class ModelFiles:
    graph: Path
    tokenizer: Path
    window: int  # tokens, with the special ones
    first_token: bool  # the text's vector is its first token's, and not the mean
    batches: bool  # false where weights are scaled by the whole batch, so that its other texts would matter
    sha256: str  # of everything that decides a vector


def installed(module: str) -> Any:
    """A module of the `embeddings` extra, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    require("embeddings", "embedding text", 'Or choose TF-IDF, which needs no model: features = "tfidf".')
    return import_module(module)


def model_files(model: FilePath) -> ModelFiles:
    """`model` is a folder or, as a string that is no folder, a name on the hub."""
    if os.path.isdir(model):
        folder = Path(model)
    elif isinstance(model, str) and _HUB_NAME.fullmatch(model):
        folder = _downloaded(model)
    else:
        raise InputError(f"{model}: there is no such folder. Name a model's folder, or a model like {DEFAULT_MODEL}.")
    if not (graph := _graph_in(folder)):
        raise InputError(
            f"{model}: an embedding model needs {_TOKENIZER} and {' or '.join(_GRAPHS)}. Choose one that was "
            f"exported to ONNX, such as {DEFAULT_MODEL}."
        )
    limits = (_settings(folder / name).get(key) for name, key in _LIMITS.items())
    window = min([_LONGEST_WINDOW, *(limit for limit in limits if isinstance(limit, int) and limit > 0)])
    modes = {key for key, on in _settings(folder / _POOLING).items() if key.startswith("pooling_mode_") and on}
    first_token = modes == {"pooling_mode_cls_token"}
    if not first_token and modes - {"pooling_mode_mean_tokens"}:
        raise InputError(f"{model}: it pools by {' and '.join(sorted(modes))}. Choose one with mean or CLS pooling.")
    digest = hashlib.sha256(repr((window, first_token)).encode())
    try:
        for path in (folder / _TOKENIZER, *sorted(graph.parent.glob("model.onnx*"))):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            batches = content.find(b"DynamicQuantize") < 0
    except (OSError, ValueError) as error:
        raise InputError(f"{model}: its files cannot be read ({error}). Fetch the model again.") from None
    return ModelFiles(graph, folder / _TOKENIZER, window, first_token, batches, digest.hexdigest())


def _graph_in(folder: Path) -> Path | None:
    found = (folder / name for name in _GRAPHS if (folder / name).is_file())
    return next(found, None) if (folder / _TOKENIZER).is_file() else None


def _settings(path: Path) -> dict[str, Any]:
    settings = read_json(path) if path.is_file() else {}
    return settings if isinstance(settings, dict) else {}


def _downloaded(name: str) -> Path:
    """The hub is asked only when the model is not yet on this machine. It is sent the name and nothing else."""
    hub = installed("huggingface_hub")
    wanted = [_TOKENIZER, _POOLING, *_LIMITS, *(f"{graph}*" for graph in _GRAPHS)]
    with suppress(OSError, ValueError):
        if _graph_in(folder := Path(hub.snapshot_download(name, allow_patterns=wanted, local_files_only=True))):
            return folder
    try:
        return Path(hub.snapshot_download(name, allow_patterns=wanted))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise InputError(
            f"{name}: this is no folder, and no model of that name could be downloaded ({type(error).__name__}). "
            'Check the name and the connection, name a folder that holds the model, or use features = "tfidf".'
        ) from None
