"""Read the user's files within limits, and write results whole or not at all."""

import csv
import io
import json
import math
import os
import re
import secrets
import stat
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from treatwise.errors import InputError, located

FilePath: TypeAlias = str | os.PathLike[str]
Content: TypeAlias = str | bytes | Callable[[Path], None]  # or a function that fills the file it is given

MAX_TOML_BYTES = 4 * 2**20
MAX_JSON_BYTES = 256 * 2**20
MAX_EXPANSION = 500  # tables shrink about tenfold under gzip, and a run of one byte a thousandfold
_FREELY_UNPACKED = 2**24
MAX_NESTING = 200
MAX_NUMBER = 1e100
MAX_KEY_PARTS = 32  # of a dotted TOML key, for which tomllib's time and memory grow with the square
_KEY_PARTS = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")
_HIDDEN = ".treatwise-{}.tmp"
_WORKING = "treatwise-work-"

# One rule for every writer, in a dialect that Python, polars and DuckDB share. A spreadsheet that splits on semicolons
# or tabs starts a cell after each, and a row after each line break, since the quotes are not where it expects them.
_SPACES = " \t\x0b\x0c\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
FORMULA = f'(^|[;\t\r\n])([{_SPACES}"]*[=+@-])'  # an apostrophe goes between the two groups
SIGNED_NUMBER = "^ *[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)? *$"


def read_bytes(path: FilePath, most: int) -> bytes:
    """The content of a local file of at most `most` bytes. The caller puts the file's name on any error."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise InputError("this is a folder. Name a file inside it.")
        if status.st_size <= most:
            with open(path, "rb") as file:
                # A pipe has no size to check beforehand.
                content = file.read() if stat.S_ISREG(status.st_mode) else file.read(most + 1)
            if len(content) <= most:
                return content
    except FileNotFoundError:
        raise InputError("there is no such file. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path and permissions.") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("no file can have this name. Remove its control characters.") from None
    raise InputError(f"the file is over the limit of {most / 2**20:,.0f} MB. Check that it is the right one.")


def decoded(content: bytes, encoding: str = "utf-8", fix: str = "Save the file as UTF-8.") -> str:
    """Bytes as text, without a byte order mark."""
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not {encoding.upper()} text. {fix}") from None
    except (LookupError, ValueError):
        raise InputError(f"'{encoding}' is not a known text encoding. {fix}") from None


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse a compressed file that has grown as no real one does, given the bytes of each kind read so far."""
    if unpacked > max(MAX_EXPANSION * packed, _FREELY_UNPACKED):
        raise InputError(f"it unpacks to over {MAX_EXPANSION} times its size. Unpack and check it first.")


def read_toml(path: FilePath) -> dict[str, Any]:
    """The tables and keys of a TOML file."""
    with located(os.fspath(path)):
        return parse_toml(decoded(read_bytes(path, MAX_TOML_BYTES)))


def parse_toml(text: str) -> dict[str, Any]:
    """The tables and keys in TOML text. The caller puts its source on any error."""
    if len(text) > MAX_TOML_BYTES:
        raise InputError(f"the text is over the limit of {MAX_TOML_BYTES // 2**20} MB. Check that it is the right one.")
    if run := _KEY_PARTS.search(text):
        line = text.count("\n", 0, run.start()) + 1
        raise InputError(f"line {line} has a key nested over {MAX_KEY_PARTS} deep. Flatten it.")
    document = _parsed(text, "TOML", tomllib.loads)
    _check_numbers(document, "")
    return document


def _check_numbers(value: object, key: str) -> None:
    """Refuse, once for every kind of settings, the numbers that would overflow in whatever is computed from them."""
    if isinstance(value, dict):
        for name, inner in value.items():
            _check_numbers(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for inner in value:
            _check_numbers(inner, key)
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:  # TOML's own limit, which tomllib does not keep
        raise InputError(f"{key} is too long a whole number. Give a smaller one or, if it is a code, put it in quotes.")
    elif isinstance(value, float) and 0 < abs(value) < math.inf and not 1 / MAX_NUMBER <= abs(value) <= MAX_NUMBER:
        raise InputError(f"{key} = {value:g} is too far from 1 to compute with. Check it, or change its unit.")


def read_json(path: FilePath) -> Any:
    """The value in a JSON file. A key given twice is an error, as it is in TOML."""
    with located(os.fspath(path)):
        text = decoded(read_bytes(path, MAX_JSON_BYTES))
        return _parsed(text, "JSON", partial(json.loads, object_pairs_hook=without_repeats))


def _parsed(text: str, kind: str, parse: Callable[[str], Any]) -> Any:
    try:
        document = parse(text)
        check_nesting(document)
    except RecursionError:
        raise InputError(f"values are nested over {MAX_NESTING} deep. Flatten them.") from None
    except ValueError as error:
        raise InputError(f"not valid {kind}: {error}. Correct it and try again.") from None
    return document


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key '{key}' is given twice")
        mapping[key] = value
    return mapping


def check_nesting(document: Any, most: int = MAX_NESTING) -> None:
    """Refuse depth that the parser survived but code that walks the document might not."""
    nesting = (dict, list)
    level = [document] if isinstance(document, nesting) else []
    for _ in range(most):
        inside = chain.from_iterable(node.values() if isinstance(node, dict) else node for node in level)
        if not (level := [item for item in inside if type(item) in nesting]):
            return
    raise RecursionError


def check_writable(paths: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse targets that cannot or must not be written, so that it is known before long work starts."""
    sources = [source for source in inputs if os.path.exists(source)]
    for path in paths:
        with _writing(path):
            # Resolved, since `new/../data.csv` does not exist until `new` is made.
            target = Path(os.path.realpath(path))
            if target.is_dir():
                raise InputError("this is a folder. Name a file to write.")
            if target.exists():
                if not target.is_file():
                    raise InputError("this is not an ordinary file. Name a file to write.")
                if same := next((source for source in sources if target.samefile(source)), None):
                    raise InputError(f"writing here would overwrite the input {same}. Choose another name.")
                if not os.access(target, os.W_OK):
                    raise InputError("this file is read-only. Allow writing to it, or choose another place.")
            folder = next(parent for parent in target.parents if parent.exists())
            if not folder.is_dir():
                raise InputError(f"{folder} is a file, not a folder. Choose another place.")
            if not os.access(folder, os.W_OK | os.X_OK):
                raise InputError(f"there is no permission to write in {folder}. Choose another place.")


def write_files(contents: Mapping[Path, Content], inputs: Iterable[Path] = (), lasting: int = 1) -> None:
    """Write every file in full before any of them replaces an earlier one. Text is saved as UTF-8.

    However the process ends, the names never hold files of two runs: the earlier ones are put aside before a new one
    appears. The first `lasting` files are replaced where they stand, and so are never absent.
    """
    check_writable(contents, inputs)
    targets = {path: Path(os.path.realpath(path)) for path in contents}
    drafts = {target: _hidden_beside(target) for target in targets.values()}
    with ExitStack() as cleanup:
        for folder, path in {target.parent: path for path, target in targets.items()}.items():
            with _writing(path):
                folder.mkdir(parents=True, exist_ok=True)
            with _locked(folder, alone=True) as nobody_is_writing:
                _remove(folder.glob(_HIDDEN.format("[0-9a-f]" * 16)) if nobody_is_writing else ())  # of killed runs
            cleanup.enter_context(_locked(folder, alone=False))
        cleanup.callback(_remove, drafts.values())
        for path, content in contents.items():
            with _writing(path):
                _fill(drafts[targets[path]], targets[path], content)
        _exchange(drafts, lasting)


def _hidden_beside(target: Path) -> Path:
    return target.with_name(_HIDDEN.format(secrets.token_hex(8)))


def _fill(draft: Path, target: Path, content: Content) -> None:
    with draft.open("xb") as file:
        if target.exists():  # results about patients may have been made private
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        if not callable(content):
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
    if callable(content):
        content(draft)
    with draft.open("ab") as file:
        os.fsync(file.fileno())


def _exchange(drafts: Mapping[Path, Path], lasting: int) -> None:
    first, rest = list(drafts)[:lasting], list(drafts)[lasting:]
    aside = {target: _hidden_beside(target) for target in rest if target.exists()}
    try:
        for target, hidden in aside.items():
            with _writing(target):  # on Windows, this is where a file that is open in a spreadsheet is found
                target.replace(hidden)
        for target in first:
            with _writing(target):
                drafts[target].replace(target)
    finally:
        # Past the lasting files there is no way back, so even Ctrl-C leaves one whole run.
        replaced = not any(drafts[target].exists() for target in first)
        for target, hidden in ({target: drafts[target] for target in rest} if replaced else aside).items():
            with _writing(target):
                if replaced or hidden.exists():
                    hidden.replace(target)
        _remove(aside.values())


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


@contextmanager
def _locked(folder: Path, alone: bool) -> Iterator[bool]:
    """Whether a lock, which ends with the process, is held: shared with others, or `alone` if that is free now."""
    with ExitStack() as cleanup:
        held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # or a file system has no locks, and then nothing there is taken for abandoned
                cleanup.callback(os.close, handle := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
                for pause in (0,) if alone else (0, 0.01, 0.1, 1):  # another run holds it alone only while it tidies
                    time.sleep(pause)
                    with suppress(BlockingIOError):
                        fcntl.flock(handle, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                        held = True
                        break
        yield held


@contextmanager
def working_folder() -> Iterator[Path]:
    """A temporary folder that only this user can read. Those of killed runs, which hold patient data, go first."""
    import shutil
    import tempfile

    try:
        own = tempfile.TemporaryDirectory(prefix=_WORKING)
    except OSError as error:
        raise InputError(f"no working folder can be made ({error.strerror}). Point TMPDIR at free space.") from None
    with own as name, _locked(folder := Path(name), alone=False):
        for other in folder.parent.glob(_WORKING + "?" * 8):
            with suppress(OSError), _locked(other, alone=True) as abandoned:
                status = other.lstat()  # a folder made this minute may be about to be locked
                if abandoned and status.st_uid == folder.stat().st_uid and time.time() - status.st_mtime > 60:
                    shutil.rmtree(other)
        yield folder


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    with located(str(path)):
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot be written ({error.strerror}). "
                "Check the free space and permissions, and that no other program has it open."
            ) from None


def csv_text(rows: Iterable[Mapping[str, object]], columns: Sequence[str] | None = None) -> str:
    """Rows as CSV that is safe to open in a spreadsheet. By default the columns are all the rows' keys."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(key for row in rows for key in row))
    if not columns:
        return ""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def _inert(cell: object) -> str:
    """A cell's text, with an apostrophe in front of any part that a spreadsheet would run."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    text = str(cell)
    if not isinstance(cell, int | float) and not re.match(SIGNED_NUMBER, text):
        text = re.sub(FORMULA, r"\1'\2", text)
    # The csv module leaves a lone carriage return unquoted, and a spreadsheet would start a row there.
    return text.replace("\r\n", "\n").replace("\r", "\n")
