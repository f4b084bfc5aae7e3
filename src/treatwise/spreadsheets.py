"""CSV text in which a spreadsheet finds no formula."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence

# One rule for every writer, in a dialect that Python, polars and DuckDB share. A spreadsheet that splits on semicolons
# or tabs starts a cell after each, and a row after each line break, since the quotes are not where it expects them.
_SPACES = " \t\x0b\x0c\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
FORMULA = f'(^|[;\t\r\n])([{_SPACES}"]*[=+@-])'  # an apostrophe goes between the two groups
SIGNED_NUMBER = "^ *[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)? *$"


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
