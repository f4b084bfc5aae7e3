"""`init`: from a table to a commented protocol to start from."""

import hashlib
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from treatwise.errors import InputError, counted, located
from treatwise.files import MAX_TOML_BYTES, FilePath, read_bytes
from treatwise.protocol.drafting import Draft, render
from treatwise.protocol.proposing import Roles, propose
from treatwise.records.cells import Mark
from treatwise.records.shapes import Shape, shape_of
from treatwise.records.tables import read_table
from treatwise.workflows.printing import Printed
from treatwise.writing import check_writable, write_files

_SEAL = "# Until this file is edited, `treatwise init` may write it afresh. It can tell by this line: "


@dataclass(frozen=True, repr=False)
class InitResult(Printed):
    """A protocol's text, and the questions that must be settled before it runs."""

    text: str
    undecided: Mapping[str, str]
    notes: Sequence[str]
    path: Path | None = None

    @cached_property
    def protocol(self) -> dict[str, Any]:
        """The draft as a dictionary, to change and pass to `check` or `study`."""
        keys = tomllib.loads(self.text)
        if self.path and "path" in keys["data"]:  # the text gives it from the protocol's folder
            keys["data"]["path"] = str(self.path.parent / keys["data"]["path"])
        return keys

    def __rich__(self) -> Any:
        from rich.console import Group, RenderableType

        from treatwise.report.terminal import hanging, literal, section

        parts: list[RenderableType] = [literal(self.notes[0])]
        parts += [*section("Notes"), hanging(("-", note) for note in self.notes[1:])] if self.notes[1:] else []
        if self.undecided:
            parts += [*section("Only you can decide"), hanging(self.undecided.items())]
        if self.path:
            first = "Edit it, or run init again with those options. Then" if self.undecided else "Read it, then"
            parts.append(literal(f"\nProtocol: {self.path}\n{first}: treatwise check {self.path}"))
        else:
            first = "Run init again with those arguments, or settle them in" if self.undecided else "Read"
            parts.append(literal(f"\n{first} the draft: `.text` has comments, and `.protocol` is a dictionary."))
        return Group(*parts)


def init(
    table: FilePath | Any,
    *,
    out: FilePath | None = None,
    treatment: str | Sequence[str] = (),
    outcome: str | Sequence[str] = (),
    confounders: str | Sequence[str] | None = None,
    censoring: str | None = None,
    competing: str | None = None,
    duration: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    id: str | None = None,
    time: str | None = None,
    period_length: float | None = None,
    missing: str | None = None,
    missing_codes: Sequence[str | float] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: Mark | None = None,
) -> InitResult:
    """Draft a protocol for a file or data frame and, with `out`, write it.

    `confounders` are the columns measured before treatment, in the order they arise, or "all" or "none". Whatever
    only the user can know and has not given is a question in the draft, which does not run until it is settled.
    """
    file = Path(table) if isinstance(table, str | os.PathLike) else None
    target, inputs = None if out is None else Path(out), [file] if file else []
    if target:
        check_writable([target], inputs)
        _check_not_edited(target)
    if confounders is not None and confounders != "all":
        confounders = () if confounders == "none" else _several(confounders)
    codes = [code if isinstance(code, str) else f"{code:g}" for code in missing_codes]
    roles = Roles(
        _several(treatment), _several(outcome), confounders, censoring, competing, _several(duration or ()),
        _several(ignore), period_length, missing, codes,
    )  # fmt: skip
    expected = [*roles.names, *filter(None, (id, time))]
    rows = read_table(table, expected=expected, sheet=sheet, encoding=encoding, decimal=decimal)
    shape = shape_of(rows, id, time, roles.names)
    reading = {"sheet": sheet, "encoding": None if encoding == "utf-8" else encoding, "decimal": decimal}
    start = Draft(
        relative_path(file, target.parent if target else Path()) if file else None,
        data={key: value for key, value in reading.items() if value},
        notes=[_summary(file.name if file else "The data frame", shape, rows.height)],
    )
    with located(rows.source):
        draft = propose(shape, roles, start)
    text = render(draft)
    text += f"\n{_SEAL}{_digest(text.encode())}\n"
    if target:
        _check_not_edited(target)  # again, since reading a large table takes a while
        write_files({target: text}, inputs)
    return InitResult(text, draft.undecided, draft.notes, target)


def _several(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def relative_path(file: Path, folder: Path) -> str:
    """The way from the protocol's folder to the table, unless the two have only the root in common."""
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    return (Path(os.path.relpath(file, folder)) if file.parts[:2] == folder.parts[:2] else file).as_posix()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _check_not_edited(path: Path) -> None:
    if path.exists():
        with located(str(path)):
            content = read_bytes(path, MAX_TOML_BYTES) if path.stat().st_size <= MAX_TOML_BYTES else b""
            text, _, digest = content.rpartition(f"\n{_SEAL}".encode())
            if digest != f"{_digest(text)}\n".encode():
                raise InputError("this file exists, and is not an untouched draft. Name another with --out.")


def _summary(name: str, shape: Shape, rows: int) -> str:
    people = counted(shape.people, "person", "people") + f" ({shape.id})" * bool(shape.id)
    periods = counted(shape.periods, "period")
    return {
        "single": f"{name} has one row for each of {people}.",
        "wide": f"{name} seems wide: one row for each of {people}, with columns for up to {periods}.",
        "long": f"{name} has {counted(rows, 'row')} for {people}, over up to {periods} ({shape.time}).",
    }.get(shape.kind, f"{name} has {counted(rows, 'row')} for {people}.")
