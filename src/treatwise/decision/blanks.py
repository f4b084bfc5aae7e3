"""The blanks that a drafted model leaves for its author, and the refusal of a model that still has any."""

from collections.abc import Iterator

from treatwise.errors import InputError, counted, listing

BLANK = "?"
_DEEPEST = 5  # as in outcomes.stroke.effects.aspirin.years


def check_filled_in(document: object, source: str) -> None:
    if left := blanks_in(document):
        raise InputError(
            f'{source}: this is a draft, with {counted(len(left), "blank")} still to fill. Replace each "{BLANK}", as '
            f"the comment beside it says: {listing(left, 40)}."
        )


def blanks_in(document: object) -> list[str]:
    return list(dict.fromkeys(_blanks(document, (), _DEEPEST)))


def _blanks(value: object, keys: tuple[str, ...], depth: int) -> Iterator[str]:
    if isinstance(value, str) and value == BLANK:
        yield ".".join(keys)
    elif isinstance(value, dict) and depth:
        for key, item in value.items():
            yield from _blanks(item, (*keys, str(key)), depth - 1)
    elif isinstance(value, list) and depth:
        for item in value:
            yield from _blanks(item, keys, depth - 1)
