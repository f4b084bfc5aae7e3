"""A review of a folder of reports: what each says, the extraction table, and the pooled effect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from treatwise.errors import InputError, listing
from treatwise.evidence.answering import answer
from treatwise.evidence.article import Question
from treatwise.evidence.direction import Reader
from treatwise.evidence.effect_sizes import COUNTS, MEANS, studies_in
from treatwise.evidence.extraction import COLUMNS, Reading, Row, is_included, key_of, new_rows, rows_of
from treatwise.evidence.library import Entry
from treatwise.evidence.pooling import Pooled, pool
from treatwise.expressions.text import text_code
from treatwise.records.tables import Table, read_table


@dataclass(frozen=True)
class Review:
    question: Question
    rows: list[tuple[Row, Reading | None]]  # the table's, each with its report if that is in the folder
    added: int  # rows that the table lacked
    pooled: Pooled | None
    why_not_pooled: str | None
    unreadable: list[str]

    @property
    def set_aside(self) -> list[str]:
        """Each report that is not included and that nobody has checked, with the reason."""
        return [
            f"{row.get('study')}. {row.get('note') or ''}".strip()
            for row, _ in self.rows
            if not is_included(row) and text_code(str(row.get("checked"))) != 1
        ]

    @property
    def columns(self) -> list[str]:
        """A person's own columns, in their order, then any that they removed."""
        return list(dict.fromkeys([*(self.rows[0][0] if self.rows else ()), *COLUMNS]))


def read_entry(reader: Reader, entry: Entry, question: Question) -> Reading | str:
    """What a report says, or why it could not be read."""
    if entry.article is None:
        return entry.fault or entry.key
    found = answer(reader, entry.article, question)
    # Only the passages that are shown need outlive the reading.
    article = replace(entry.article, passages=(), tables=())
    return Reading(question, article, found.direction, found.numbers, entry.key)


def reviewed(
    read: Sequence[Reading | str],
    question: Question,
    table: Table | None,
    measure: str | None,
    method: tuple[str, bool],
) -> Review:
    """`table` is the extraction table of an earlier run. Its rows are never changed."""
    readings = {each.key: each for each in read if isinstance(each, Reading)}
    unreadable, kept = [each for each in read if isinstance(each, str)], rows_of(table) if table else []
    rows = [*kept, *new_rows(list(readings.values()), kept)]
    measure, pooled, why = measure or _commonest_measure(rows, question), None, "No report could be read."
    if table:
        studies_in(table, measure)  # so that a fault in a correction is named at its place in the file
    if rows:
        names = dict.fromkeys(name for row in rows for name in row)
        cells = {name: [None if row.get(name) is None else str(row[name]) for row in rows] for name in names}
        try:
            studies = studies_in(
                read_table(pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)), decimal="."), measure
            )
            asked = {name: text for name, text in vars(question).items() if name != "outcome_type"}
            pooled = replace(pool(studies, *method), question=asked)
        except InputError as error:
            why = str(error).removeprefix("the data frame: ")
    paired = [(row, readings.get(key_of(row, readings))) for row in rows]
    if pooled:
        pooled = replace(pooled, warnings=[*pooled.warnings, *_gaps(paired, unreadable)])
    return Review(question, paired, len(rows) - len(kept), pooled, None if pooled else why, unreadable)


def _gaps(rows: Sequence[tuple[Row, Reading | None]], unreadable: Sequence[str]) -> list[str]:
    """Where the table and the folder disagree, which a decision that reads the result should hear of."""
    gone = [str(row["file"]) for row, reading in rows if row.get("file") and not reading and is_included(row)]
    found = [f"Still included, though the report is gone or unreadable: {listing(gone, 5)}."] if gone else []
    if unreadable:
        found.append(f"{len(unreadable):,} of the folder's files could not be read, so trials may be missing.")
    return found


def _commonest_measure(rows: Sequence[Row], question: Question) -> str:
    """The measure for which most included reports have numbers. Means are standardised, as their scales may differ."""
    counts = Counter({"smd" if question.outcome_type == "continuous" else "rr": 0})  # the first wins a tie
    for row in filter(is_included, rows):
        offered = {
            x for x, names in (("rr", COUNTS), ("or", COUNTS), ("smd", MEANS)) if None not in map(row.get, names)
        }
        if row.get("estimate") is not None and (reported := str(row.get("measure")).casefold()) in ("rr", "or", "hr"):
            offered.add(reported)
        counts.update(sorted(offered, reverse=True))
    return counts.most_common(1)[0][0]
