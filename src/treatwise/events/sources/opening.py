"""Finds a source's tables in a folder, in a DuckDB file or among frames, and opens them as typed views."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from treatwise.errors import InputError, listing, located, suggestion
from treatwise.events.clock import FOREVER, UNITS
from treatwise.events.database import Database
from treatwise.events.model import Need
from treatwise.events.spec import File, Reading, SourceSection
from treatwise.records.cells import folded
from treatwise.records.scanning import Scan, Settings, Wanted, database_tables, scan
from treatwise.records.stores import shards
from treatwise.writing import check_writable

_TABLE_FILE = re.compile(r"(.+?)(\.(csv|tsv|txt)(\.gz)?|\.(parquet|pq|sas7bdat|dta|sav|xlsx))", re.IGNORECASE)
_VALUE_COLUMN = "column 'value': "
_DEEPEST = 2  # folders under the source's, as in mimic/2.2/hosp


def identifier(name: str, optional: bool = False) -> Wanted:
    return Wanted(name, "identifier", optional)


def text(name: str, optional: bool = False) -> Wanted:
    return Wanted(name, "text", optional)


def number(name: str, optional: bool = False) -> Wanted:
    return Wanted(name, "number", optional)


def time(name: str, optional: bool = False) -> Wanted:
    return Wanted(name, "time", optional)


def measured(need: Need) -> list[Wanted]:
    """Every column that is read of a table with one for each measurement, so that one pass gets them all."""
    return [text(column) if as_text else number(column) for column, as_text in need.columns]


@dataclass(frozen=True)
class Opened:
    """A view, and SQL for its columns. A column that the table lacks is null."""

    scanned: Scan
    keys: Mapping[Wanted, str]
    unit: int | None
    has_zone: bool  # the variable `time_zone` is set

    @property
    def view(self) -> str:
        return self.scanned.view

    def __getitem__(self, wanted: Wanted) -> str:
        """A column. Times are in microseconds."""
        key = self.keys[wanted]
        column = f"{self.view}.{key}"
        if wanted.kind != "time":
            return column
        if key not in self.scanned.times:
            return "NULL::BIGINT"
        if self.has_zone and key in self.scanned.zoned:
            return f"epoch_us(timezone(getvariable('time_zone'), {column}::TIMESTAMPTZ))"
        if self.unit is None:
            return f"epoch_us({column})"
        within_range = f"greatest(least({column} * {self.unit}, {FOREVER // 4}), {-FOREVER // 4})"
        return f"CASE WHEN {column} IS NOT NULL THEN {within_range}::BIGINT END"

    def kind(self, wanted: Wanted) -> str | None:
        return self.scanned.times.get(self.keys[wanted])

    def get(self, wanted: Wanted | None) -> str | None:
        """A column, if it was asked for and the table has it."""
        return self[wanted] if wanted and self.keys.get(wanted) in self.scanned.found else None


class Files:
    """Opens tables, each once. `given` replaces some by name, and none may be one of the `outputs`.

    Without `search`, tables are not looked for by name: they are given, or have a path.
    """

    def __init__(
        self,
        db: Database,
        section: SourceSection,
        base: Path,
        given: Mapping[str, Any] | None = None,
        outputs: Sequence[Path] = (),
        search: bool = True,
    ):
        self.db = db
        self.section = section
        self.root = _local(base, section.path)
        self.unit = UNITS[section.time_unit] if section.time_unit else None
        self.read: list[Path] = []
        self._outputs = outputs
        self._search = search
        self._given = {folded(name): table for name, table in (given or {}).items()}
        self._asked: dict[str, str] = {}
        self._opened: dict[tuple[object, ...], list[Opened]] = defaultdict(list)
        self._clocks: dict[bool, str] = {}  # the first column of times with a zone, and the first without
        if zone := section.time_zone:
            zones = [name for (name,) in db.rows("SELECT name FROM pg_timezone_names()")]
            if zone not in zones:
                raise InputError(f"[source] time_zone '{zone}' is unknown. {suggestion(zone, zones)}")
            db.run("SET VARIABLE time_zone = ?", zone)

    def has(self, name: str) -> bool:
        return folded(name) in self._given or folded(name) in self._contents

    def open(self, name: str, *columns: Wanted | None, file: File | None = None) -> Opened:
        """Columns of the table that a standard calls `name`, or that the specification describes as `file`."""
        self._asked[folded(name)] = name
        wanted = list(dict.fromkeys(column for column in columns if column))
        source, table = self._find(name, file)
        settings = _settings(self.section, file)
        alike = self._opened[source if isinstance(source, Path) else id(source), table, settings]
        if found := next((opened for opened in alike if opened.keys.keys() >= set(wanted)), None):
            return found
        self._protect(source)
        keys = {column: f"field_{at}" for at, column in enumerate(wanted)}
        columns_by_key = {key: column for column, key in keys.items()}
        with located(f"the table '{name}'"):
            scanned = scan(self.db.connection, source, columns_by_key, self.db.folder, settings, table=table)
            for key, kind in scanned.times.items():
                self._check_clock(columns_by_key[key].name, is_number=kind == "number")
                self._clocks.setdefault(key in scanned.zoned, f"'{columns_by_key[key].name}' in '{name}'")
        self._check_zones()
        alike.append(Opened(scanned, keys, self.unit, bool(self.section.time_zone)))
        return alike[-1]

    def numbers_of(self, name: str, column: str, file: File, texts: str) -> str:
        """A query for (text, value), given one for some texts of a table's column."""
        import polars as pl

        cells = [cell for (cell,) in self.db.rows(texts)]
        if not cells:
            return "SELECT NULL::VARCHAR AS text, NULL::DOUBLE AS value"
        wanted = {"text": text("text"), "value": number("value")}
        settings = replace(_settings(self.section, file), sheet=None)
        try:
            read = scan(
                self.db.connection, pl.DataFrame({"text": cells, "value": cells}), wanted, self.db.folder, settings
            )
        except InputError as error:
            raise InputError(
                f"the table '{name}', column '{column}': {str(error).partition(_VALUE_COLUMN)[2]}"
            ) from None
        return f"SELECT * FROM {read.view}"

    def check_given(self, known: list[str]) -> None:
        """Refuse a frame that stands for no table, since the file would be read in its place."""
        names = {folded(name): name for name in known} | self._asked
        for name in self._given.keys() - names.keys():
            if name not in self._contents:  # asked last, since it walks the source's folder
                raise InputError(
                    f"`tables` has '{name}', which is no table of the source. {suggestion(name, names.values())}"
                )

    def _protect(self, source: object) -> None:
        if not isinstance(source, Path):
            return
        with located(str(source)):
            files = shards(source)
        check_writable(self._outputs, files)
        self.read += files
        for output in self._outputs:
            if source.is_dir() and output.resolve().is_relative_to(source.resolve()):
                raise InputError(f"{output}: the next run would read it as part of {source}. Choose another folder.")

    def _check_zones(self) -> None:
        """In UTC a morning's result can fall on the day before, and so seem to precede that day's prescription."""
        if len(self._clocks) > 1 and not self.section.time_zone:
            raise InputError(
                f"{self._clocks[True]} has a time zone and {self._clocks[False]} has none, so their order is unknown. "
                'In [source], say where those without one were recorded: time_zone = "Europe/Berlin", or "UTC".'
            )

    def _check_clock(self, column: str, is_number: bool) -> None:
        if is_number and self.unit is None:
            raise InputError(
                f"'{column}' holds numbers, not dates. Say what they count in [source], as in time_unit = \"day\"."
            )
        if not is_number and self.unit is not None:
            raise InputError(
                f"'{column}' holds dates, but this source's times are numbers. Give all of them as dates, without "
                "[source] time_unit, or all as numbers."
            )

    def _find(self, name: str, file: File | None) -> tuple[Any, str | None]:
        """The path or frame, and the table inside it if it is a database."""
        if (given := self._given.get(folded(name))) is not None:
            return (_local(Path(), given) if isinstance(given, str | os.PathLike) else given), None
        if file and file.path:
            return _local(self.root if self.root.is_dir() else self.root.parent, file.path), file.table
        if file and file.table:
            return self.root, file.table
        places = self._contents.get(folded(name), [])
        if len(places) > 1:
            which = listing(table or str(path) for path, table in places)
            raise InputError(f"the table '{name}' could be any of {which}. Keep one, or narrow [source] path.")
        if not places:
            fix = "Give its `path`." if file else "Check [source] path."
            raise InputError(f"{self.root}: there is no table '{name}'. {fix} {suggestion(name, self._contents)}")
        return places[0]

    @cached_property
    def _contents(self) -> dict[str, list[tuple[Path, str | None]]]:
        """Where each name is: a database's table, a file, or a folder of shards."""
        found: dict[str, list[tuple[Path, str | None]]] = defaultdict(list)
        if not self._search:
            return {}
        if not self.root.is_dir():
            with located(str(self.root)):
                for name in database_tables(self.db.connection, self.root):
                    found[folded(name.partition(".")[2])].append((self.root, name))
            return dict(found)
        level = [self.root]
        for _ in range(_DEEPEST + 1):
            paths = sorted(path for folder in level for path in folder.glob("[!._]*"))
            level, nearer = [path for path in paths if path.is_dir()], set(found)
            for path in paths:
                named = _TABLE_FILE.fullmatch(path.name)
                if (named or path.is_dir()) and (name := folded(named[1] if named else path.name)) not in nearer:
                    found[name].append((path, None))
        return dict(found)


def _local(base: Path, name: str | os.PathLike[str]) -> Path:
    if re.match(r"[A-Za-z][\w+.-]+://", os.fspath(name)):
        raise InputError(f"{name}: only local files are read. Copy it to this machine, and give its path.")
    return base / Path(name).expanduser()


def _settings(shared: Reading, own: File | None) -> Settings:
    given: dict[str, Any] = {"sheet": own and own.sheet}
    for section in filter(None, (shared, own)):
        given |= {key: value for key in Reading.model_fields if (value := getattr(section, key)) is not None}
    given["missing_codes"] = tuple(given.get("missing_codes", ()))
    return Settings(**given)
