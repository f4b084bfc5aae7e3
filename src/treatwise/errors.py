"""The error raised for a fault in the user's input."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A fault that the user can mend. The message gives the file, the place, the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show in place of a traceback through the library."""
        return [f"{type(self).__name__}: {self}"]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def suggestion(word: str, known: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    by_fold = {name.casefold(): name for name in known}
    if near := get_close_matches(word.casefold(), by_fold, n=1):
        return f"Did you mean '{by_fold[near[0]]}'?"
    return f"Choose from: {listing(by_fold.values(), most)}." if by_fold else "There is none to choose from."


def listing(words: Iterable[str], most: int = 12) -> str:
    """Words joined by commas, cut short after `most`."""
    every = list(words)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(number: int, one: str, many: str | None = None) -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
