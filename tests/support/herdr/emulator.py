"""A pane's screen: pyte, plus the history, soft wraps, dim text and alternate screen that it lacks."""

import collections

import pyte
from pyte import graphics

# pyte has no dim, so its blink carries it.
_STYLES = {"bold": "1", "blink": "2", "italics": "3", "underscore": "4", "reverse": "7"}
_COLOURS = {
    "fg": {name: code for code, name in (graphics.FG_ANSI | graphics.FG_AIXTERM).items()},
    "bg": {name: code for code, name in (graphics.BG_ANSI | graphics.BG_AIXTERM).items()},
}
_ALTERNATE, _BRACKETED, _APPLICATION_KEYS = 1049, 2004, 1

Row = collections.namedtuple("Row", "text ansi wrapped")


class Emulator(pyte.Screen):
    def __init__(self, columns, lines, answer):
        self.history = collections.deque(maxlen=10_000)
        self._drawing = False
        self._primary = None
        super().__init__(columns, lines)
        self.write_process_input = lambda text: answer(text.encode())
        self.feed = pyte.ByteStream(self).feed

    @property
    def full_screen(self):
        return self._primary is not None

    @property
    def bracketed(self):
        return _BRACKETED << 5 in self.mode

    @property
    def application_keys(self):
        return _APPLICATION_KEYS << 5 in self.mode

    def visible(self):
        return [self._row(self.buffer[y]) for y in range(self.lines)]

    def scrollback(self):
        return [] if self.full_screen else list(self.history)

    def fit(self, columns, lines):
        """pyte's own resize would drop the top rows, even of a screen that is nearly empty."""
        below = max(self.cursor.y + 1 - lines, 0)
        self.margins = None
        y, self.cursor.y = self.cursor.y, self.lines - 1
        for _ in range(below):
            self.index()
        self.cursor.x, self.cursor.y = min(self.cursor.x, columns), y - below
        self.columns, self.lines = columns, lines

    def draw(self, data):
        self._drawing = True
        super().draw(data)
        self._drawing = False

    def linefeed(self):
        self.buffer[self.cursor.y].wrapped = self._drawing
        super().linefeed()

    def index(self):
        top, bottom = self.margins or (0, self.lines - 1)
        if self.cursor.y == bottom and top == 0 and not self.full_screen:
            self.history.append(self._row(self.buffer[0]))
        super().index()

    def erase_in_display(self, how=0, *args, **options):
        if how == 3:
            self.history.clear()
        elif how == 2:
            self.buffer.clear()
        else:
            super().erase_in_display(how, *args, **options)

    def set_mode(self, *modes, **options):
        if _ALTERNATE in modes and not self.full_screen:
            self._primary = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes, **options):
        if _ALTERNATE in modes and self.full_screen:
            (rows, self.cursor.x, self.cursor.y), self._primary = self._primary, None
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **options)

    def report_device_status(self, mode=0, **_):
        super().report_device_status(mode)

    def select_graphic_rendition(self, *codes, private=False):
        codes = [] if private else list(codes or [0])
        while codes:
            length = 1 if codes[0] not in (38, 48) else 3 if codes[1:2] == [5] else 5
            one, codes = codes[:length], codes[length:]
            if one not in ([5], [25]):
                super().select_graphic_rendition(*{(2,): [5], (22,): [22, 25]}.get(tuple(one), one))

    def _row(self, line):
        wrapped = getattr(line, "wrapped", False)
        cells = [line[x] for x in range(min(max(line, default=-1) + 1, self.columns))]
        while cells and not wrapped and cells[-1] == self.default_char:
            cells.pop()
        ansi, style = "", self.default_char[1:]
        for cell in cells:
            if cell[1:] != style:
                ansi += "\x1b[0m" * (style != self.default_char[1:]) + _sgr(cell)
                style = cell[1:]
            ansi += cell.data
        text = "".join(cell.data for cell in cells)
        ansi += "\x1b[0m" * (style != self.default_char[1:])
        return Row(text if wrapped else text.rstrip(" "), ansi, wrapped)


def _sgr(cell):
    codes = [code for name, code in _STYLES.items() if getattr(cell, name)]
    for layer, extended in (("fg", 38), ("bg", 48)):
        colour = getattr(cell, layer)
        if colour not in _COLOURS[layer]:
            codes.append(";".join(map(str, [extended, 2, *bytes.fromhex(colour)])))
        elif colour != "default":
            codes.append(_COLOURS[layer][colour])
    return "".join(f"\x1b[{code}m" for code in codes)
