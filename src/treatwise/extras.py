"""Says how to install an optional part that is absent."""

import sys
from importlib.util import find_spec

from treatwise.errors import InputError

MODULES = {
    "cluster": ("distributed",),
    "embeddings": ("huggingface_hub", "onnxruntime", "tokenizers"),
    "serve": ("fastapi", "uvicorn"),
    "stats": ("pyreadstat",),
}


def require(extra: str, purpose: str, otherwise: str = "") -> None:
    """Refuses `purpose` unless the extra is installed.

    The command names this very Python: another one's pip would not find treatwise installed, and would look for a
    package of that name in the index.
    """
    if all(map(find_spec, MODULES[extra])):
        return
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    raise InputError(f'{purpose} needs an extra. Run: {install} "treatwise[{extra}]"\n{otherwise}'.rstrip())
