"""The parts of any summary for the terminal. All text goes through `literal`, so none is markup or a control code."""

import io
import re
from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

WIDTH = 100
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def as_text(renderable: RenderableType, width: int = WIDTH) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=width, color_system=None, force_jupyter=False, legacy_windows=False).print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def literal(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(" ", text), style=style)


def section(text: str) -> list[RenderableType]:
    return [literal(""), literal(text, "bold")]


def hanging(lines: Iterable[Sequence[str]], style: str = "") -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for lead, text in lines:
        table.add_row(literal(lead, style), literal(text, style))
    return table
