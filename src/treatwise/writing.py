"""Write results whole or not at all, and tidy up after runs that were killed."""

import os
import platform
import secrets
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from treatwise.errors import InputError, located

Content: TypeAlias = str | bytes | Callable[[Path], None]  # or a function that fills the file it is given

# A lock on a network folder may be unseen by other machines, so each tidies only names with its own mark. No name that
# a person chose has it.
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_HIDDEN = f".treatwise-{_MACHINE}-{{}}.tmp"
_WORKING = f"treatwise-work-{_MACHINE}-"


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
        _put_in_place(drafts)
    finally:
        # Past the lasting files there is no way back, so even Ctrl-C leaves one whole run.
        moves = aside if any(drafts[target].exists() for target in first) else drafts
        _put_in_place({target: hidden for target, hidden in moves.items() if hidden.exists()})
        _remove(aside.values())


def _put_in_place(files: Mapping[Path, Path]) -> None:
    for target, hidden in files.items():
        with _writing(target):
            hidden.replace(target)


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
