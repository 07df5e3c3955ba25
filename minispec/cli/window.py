"""The window of `inspect`: the plot of a result, and its key bindings."""

from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import pyplot
from matplotlib.backend_bases import FigureManagerBase, KeyEvent, key_press_handler
from matplotlib.figure import Figure

from ..classifier import Result
from ..plots.atlas import SUBDWARF
from ..plots.captions import replace_unsupported_characters
from ..plots.result import RESULT_FIGURE_SIZE, ResultView
from ..spectra.coding import LETTERS, spt_to_step, step_to_spt, type_to_step
from ..spectra.errors import InputError
from ..spectra.mk import LUMINOSITY_CLASSES, MKType, parse_type
from .decisions import DecisionList, ReviewItem
from .review_queue import ReviewQueue

_KEY_HELP = (
    "← → earlier, later    ↑ ↓ brighter, fainter    Enter record    t type it in    "
    "Space skip    Backspace back    x delete decision    o zoom    p pan    h reset view    q quit"
)
_MATPLOTLIB_KEYS = ("o", "p", "h", "s", "q")  # zoom, pan, reset the view, save and quit
_SUBTYPE_OFFSETS = {"left": -1, "right": 1}
_CLASS_OFFSETS = {"up": -1, "down": 1}

_DWARF = 5  # luminosity class V
_O3_STEP = type_to_step("O", 3)
_K7_STEP = type_to_step("K", 7)
_L0_STEP = type_to_step("L", 0)
_L9_STEP = type_to_step("L", 9)


@contextmanager
def open_figure() -> Iterator[Figure]:
    """Yield a pyplot figure, and close it on exit. Raises InputError if there is no GUI backend."""
    figure = pyplot.figure("minispec inspect", RESULT_FIGURE_SIZE)
    try:
        if type(figure.canvas.manager) is FigureManagerBase:  # a non-interactive backend
            raise InputError(
                "inspect needs a display, and Tk or Qt to open a window on it; "
                "`minispec classify PATH --plot DIR` saves the same plots as files"
            )
        yield figure
    finally:
        pyplot.close(figure)


class ReviewWindow:
    """Shows the spectra of a queue one at a time, and records the user's types."""

    index: int  # in the queue, of the spectrum that is shown
    proposed_type: str  # the type that Enter records, or ""
    input_text: str | None  # the text entered so far; None outside the input mode that `t` starts

    def __init__(self, figure: Figure, queue: ReviewQueue, decisions: DecisionList) -> None:
        self.canvas = figure.canvas
        self.queue = queue
        self.decisions = decisions
        self.plot = ResultView(figure, bottom=0.13)
        self.status_line = figure.text(0.05, 0.04, "", size=11, weight="bold", parse_math=False)
        figure.text(0.05, 0.012, _KEY_HELP, size=9, color="0.3")
        self.input_text = None
        # Matplotlib's default bindings would fire during text input, and they use the arrow keys.
        manager = self.canvas.manager
        if manager is not None and manager.key_press_handler_id is not None:
            self.canvas.mpl_disconnect(manager.key_press_handler_id)
        self.canvas.mpl_connect("key_press_event", self.handle_key_press)
        first_undecided_index = decisions.count_decided(queue.items)  # decided items come first
        message = self._show_item(first_undecided_index)
        self._update_status_line(message)

    @property
    def item(self) -> ReviewItem:
        """The spectrum that is shown."""
        return self.queue.items[self.index]

    def run_event_loop(self) -> None:
        """Show the window, and block until it is closed."""
        pyplot.show(block=True)

    def handle_key_press(self, event: KeyEvent) -> None:
        """Dispatch a key. An error is shown in the status line, and the same spectrum stays."""
        key = event.key or ""
        if self.input_text is None and key in _MATPLOTLIB_KEYS:
            key_press_handler(event)
            return
        try:
            if self.input_text is None:
                message = self._handle_command_key(key)
            else:
                message = self._handle_input_key(key, self.input_text)
            self._update_status_line(message)
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            self._update_status_line(f"Not recorded: {cause}")

    def _handle_command_key(self, key: str) -> str:
        """Run the action that `_KEY_HELP` lists for `key`. Returns a status message, or ""."""
        if key in _SUBTYPE_OFFSETS and self.plot.comparison:
            self._shift_comparison(subtype_offset=_SUBTYPE_OFFSETS[key])
        elif key in _CLASS_OFFSETS and self.plot.comparison:
            self._shift_comparison(class_offset=_CLASS_OFFSETS[key])
        elif key == " ":
            return self._show_item(self.index + 1)
        elif key == "backspace":
            return self._show_item(self.index - 1)
        elif key == "enter" and self.proposed_type:
            self._record_type(self.proposed_type)
            return self._show_item(self.index + 1)
        elif key == "x" and self.item.key in self.decisions.types:
            self._record_type("")
            return self._show_item(self.index)
        elif key == "t":
            self.input_text = ""
        return ""

    def _handle_input_key(self, key: str, text: str) -> str:
        """Edit, record or discard the input `text`. Returns a status message, or ""."""
        if key == "enter" and text.strip():
            self._record_type(" ".join(text.split()))
            self.input_text = None
            return self._show_item(self.index + 1)
        if key in ("enter", "escape"):
            self.input_text = None
        elif key == "backspace":
            self.input_text = text[:-1]
        elif len(key) == 1:  # a character, not a key name such as "shift"
            self.input_text = text + key
        return ""

    def _record_type(self, user_type: str) -> None:
        self.decisions.record_type(self.item, user_type, minispec_type=self.plot.result.mk)

    def _show_item(self, index: int) -> str:
        """Show the spectrum at `index`, clipped to the queue. Returns a status message, or ""."""
        last_index = len(self.queue.items) - 1
        self.index = min(max(index, 0), last_index)
        item = self.item
        try:
            result = self.queue.classify_item(self.index)
        except InputError as error:  # the file has changed since it was classified
            result = Result(
                item.file,
                item.name,
                flags=("unreadable",),
                note=replace_unsupported_characters(str(error)),
            )
        self.proposed_type = self.decisions.types.get(item.key, result.mk)
        self.plot.draw_result(result, self.proposed_type)
        if self.canvas.toolbar:
            self.canvas.toolbar.update()  # clear the previous spectrum's zoom history
        return "End of the queue: q quits." if index > last_index else ""

    def _shift_comparison(self, subtype_offset: int = 0, class_offset: int = 0) -> None:
        """Show other comparison stars and propose their type. +1 is later, or fainter."""
        plot = self.plot
        previous_type = parse_type(self.proposed_type) if self.proposed_type else MKType()
        step = float(spt_to_step(plot.spt))
        if previous_type.subtype is None:  # not on the MK sequence: propose the type that is shown
            previous_type = MKType()
            step = round(step)
            class_offset = 0
        elif subtype_offset:
            step = round(step + 0.51 * subtype_offset)  # the next integer, also from a half subtype
        step = min(max(round(step, 2), _O3_STEP), _L9_STEP)
        faintest_class = SUBDWARF if _K7_STEP <= step < _L0_STEP else _DWARF
        plot.spt = float(step_to_spt(step))
        plot.luminosity = min(max(plot.luminosity + class_offset, 1), faintest_class)
        self.proposed_type = _format_proposed_type(
            step, plot.luminosity, previous_type, is_class_shifted=class_offset != 0
        )
        plot.draw_comparison()

    def _update_status_line(self, message: str) -> None:
        """Show the position in the queue, the action of Enter and `message` under the plot."""
        position = f"{self.index + 1:,} of {len(self.queue.items):,}"
        recorded_type = self.decisions.types.get(self.item.key)
        if recorded_type:
            position += f", recorded as {recorded_type}"
        if self.input_text is not None:
            prompt = f"Type: {self.input_text}_   (Enter records, Esc cancels)"
        elif self.proposed_type:
            prompt = f"Enter records {self.proposed_type}."
        else:
            prompt = "No type is proposed: enter one, or skip."
        self.status_line.set_text(
            replace_unsupported_characters(f"{position}.   {prompt}   {message}")
        )
        self.canvas.draw_idle()


def _format_proposed_type(
    step: float, luminosity: int, previous_type: MKType, is_class_shifted: bool
) -> str:
    """Format a step and class as a type, keeping the affixes of `previous_type` (e in B2 Ve)."""
    letter = LETTERS[int(step // 10)]
    temperature_type = MKType(letter, step % 10)
    if luminosity == SUBDWARF:
        return f"{previous_type.prefix or 'sd'}{temperature_type}"
    # minispec assigns no class to L and O stars, but the user may assign one to an O star.
    has_class = is_class_shifted or previous_type.luminosity is not None
    if letter == "L" or (letter == "O" and not has_class):
        return f"{temperature_type}{previous_type.remarks}"
    return f"{temperature_type} {LUMINOSITY_CLASSES[luminosity - 1]}{previous_type.remarks}"
