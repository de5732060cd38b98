"""Fitting a table to a terminal. A column that would be a sliver gets lines of its own, under its row."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_GAP = "  "
_MARGIN = "    "
_LEAST_WRAPPED = 28


def draw(headings: Sequence[str], rows: Sequence[Sequence[str]], wide: int, colours: Mapping[str, str]) -> None:
    """The columns from `wide` on may wrap. A cell takes the colour of its first word."""
    console = Console()
    widths = _widths(list(zip(headings, *rows, strict=True)), wide, console.width)
    lines = _lines(console, [Text(heading, style="dim") for heading in headings], widths)
    for row in rows:
        lines += _lines(console, [Text(cell, style=colours.get(cell.partition(" ")[0], "")) for cell in row], widths)
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def _widths(columns: Sequence[Sequence[str]], wide: int, room: int) -> dict[int, int]:
    """By position, for the columns that stay side by side. Those with the most text give way first."""
    full = [max(map(cell_len, column)) for column in columns]
    widths = {at: width if at < wide else min(width, _LEAST_WRAPPED) for at, width in enumerate(full)}
    wrapping = sorted(range(wide, len(columns)), key=lambda at: sum(map(len, columns[at])))

    def spare() -> int:
        return room - sum(widths.values()) - len(_GAP) * (len(widths) - 1)

    while wrapping and spare() < 0:
        del widths[wrapping.pop()]
    for done, at in enumerate(sorted(wrapping, key=full.__getitem__)):
        widths[at] = min(full[at], widths[at] + spare() // (len(wrapping) - done))
    return widths


def _lines(console: Console, cells: Sequence[Text], widths: Mapping[int, int]) -> list[Text]:
    lines = []
    beside = [cells[at].wrap(console, width, overflow="fold") for at, width in widths.items()]
    for parts in zip_longest(*beside, fillvalue=Text()):
        padded = zip(parts, widths.values(), strict=True)
        lines.append(Text(_GAP).join(Text.assemble(part, " " * (width - part.cell_len)) for part, width in padded))
    room = max(console.width - len(_MARGIN), 1)
    for at, cell in enumerate(cells):
        if at not in widths and cell:
            lines += [Text.assemble(_MARGIN, part) for part in cell.wrap(console, room, overflow="fold")]
    return lines
