"""A study's report: text, tables and figures, written as one HTML page and one JSON file."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.figure import Figure

from ..formats.output import write_atomically
from ..plots import save_figure
from . import report_files

type ProgressCallback = Callable[[str], None]
type FigureFactory = Callable[[], Figure]  # in a field's annotation, Figure would load matplotlib
type Results = dict[str, Any]

MISSING_VALUE = "–"  # the table cell for None or NaN

STYLESHEET = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }
figure { margin: 2em 0; overflow-x: auto }
figcaption { margin: .5em 0 }
img { max-width: 100% }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .2em .7em; border-bottom: 1px solid #ddd; text-align: left }
.paper { background: #f6f0e0 }
"""


def ignore_progress(message: str) -> None:
    """Discard `message`. This is the default progress callback."""


def map_tasks[T, R](
    function: Callable[[T], R], tasks: Iterable[T], executor: Executor | None
) -> Iterator[R]:
    """Apply `function` to each task, with `executor` if one is given. The order is preserved."""
    return map(function, tasks) if executor is None else executor.map(function, tasks)


class Table(NamedTuple):
    """A table of the report. Columns whose heading starts with "Paper" are shaded."""

    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class FigureSpec(NamedTuple):
    """The paper's figure `number`. `create_figure` is called only when the report is written."""

    number: int
    caption: str
    create_figure: FigureFactory
    suptitle: str = ""

    @property
    def filename(self) -> str:
        """The name of the PNG file."""
        return report_files.format_figure_name(self.number)


type Block = str | Table | FigureSpec
type Sections = Mapping[str, Sequence[Block]]


class Report(NamedTuple):
    """A study's numerical results, and the sections of its page, keyed by heading."""

    title: str
    results: Results
    sections: Sections


def format_number(value: float | dict[str, float] | None, digits: int = 2) -> str:
    """Format a number or a {"mean", "sd"} summary with `digits` decimals; None or NaN as a dash."""
    if isinstance(value, dict):
        mean = format_number(value["mean"], digits)
        sd = format_number(value["sd"], digits)
        if MISSING_VALUE in (mean, sd):
            return mean
        return f"{mean}\N{NBSP}±\N{NBSP}{sd}"
    if value is None or math.isnan(value):
        return MISSING_VALUE
    rounded = round(value, digits) + 0.0  # adding zero turns -0.0 into 0.0
    return f"{rounded:.{digits}f}"


def write_report(
    report: Report,
    output_directory: Path,
    progress: ProgressCallback = ignore_progress,
    executor: Executor | None = None,
) -> Results:
    """Write the figures, report.html and results.json. Returns the contents of results.json.

    They replace an earlier run of the same paper, whose other figures are deleted.
    """
    results: Results = to_json_value(report.results)
    paper = results.get("paper", "")
    blocks = [block for section in report.sections.values() for block in section]
    figure_specs = [block for block in blocks if isinstance(block, FigureSpec)]
    write_figure = partial(_write_figure, output_directory=output_directory, paper=paper)
    for filename in map_tasks(write_figure, figure_specs, executor):
        progress(f"drew {filename}")
    texts = {
        report_files.PAGE_NAME: _render_page(report, paper),
        report_files.RESULTS_NAME: json.dumps(results, indent=1, allow_nan=False),
    }
    for filename, text in texts.items():
        kind = report_files.build_file_kind(paper, filename)
        with write_atomically(output_directory / filename, kind) as file:
            file.write(f"{text}\n".encode())
    figure_names = {spec.filename for spec in figure_specs}
    report_files.delete_stale_figures(output_directory, paper, figure_names)
    return results


def _write_figure(spec: FigureSpec, output_directory: Path, paper: str) -> str:
    """Create a figure and save it in `output_directory`. Returns its filename."""
    figure = spec.create_figure()
    if spec.suptitle:
        figure.suptitle(spec.suptitle, fontsize=10, parse_math=False)
    source = report_files.format_source(paper, spec.filename)
    save_figure(figure, output_directory / spec.filename, source)
    return spec.filename


def _render_page(report: Report, paper: str) -> str:
    """Return the HTML document of a report."""
    source = report_files.format_source(paper, report_files.PAGE_NAME)
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f'<meta name="generator" content="{source}">',
        _render_element("title", report.title),
        f"<style>{STYLESHEET}</style>",
        _render_element("h1", report.title),
    ]
    for heading, blocks in report.sections.items():
        lines.append(_render_element("h2", heading))
        lines.extend(_render_block(block) for block in blocks)
    return "\n".join(lines)


def _render_block(block: Block) -> str:
    """Return the HTML of a table, a figure or a paragraph."""
    if isinstance(block, Table):
        return _render_table(block)
    if isinstance(block, FigureSpec):
        image = f'<img src="{block.filename}" alt="{escape(block.caption)}">'
        caption = _render_caption(f"Figure {block.number}", block.caption)
        return f"<figure>{image}{caption}</figure>"
    return _render_element("p", block)


def _render_table(table: Table) -> str:
    """Return the HTML of a table with its caption."""
    column_attributes = [
        ' class="paper"' if heading.startswith("Paper") else "" for heading in table.header
    ]

    def render_row(tag: str, cells: Sequence[object]) -> str:
        elements = [
            _render_element(tag, cell, attributes)
            for cell, attributes in zip(cells, column_attributes)
        ]
        return f"<tr>{''.join(elements)}</tr>\n"

    caption = _render_caption(table.title, table.caption)
    header = render_row("th", table.header)
    body = "".join(render_row("td", cells) for cells in table.rows)
    return f"<figure>{caption}<table>\n{header}{body}</table></figure>"


def _render_caption(title: str, text: str) -> str:
    """Return a <figcaption> with `title` in bold."""
    return f"<figcaption>{_render_element('b', title + '.')} {escape(text)}</figcaption>"


def _render_element(tag: str, content: object, attributes: str = "") -> str:
    """Return an HTML element whose `content` is escaped."""
    return f"<{tag}{attributes}>{escape(str(content))}</{tag}>"


def to_json_value(value: Any) -> Any:
    """Convert `value` for strict JSON: arrays to lists, NaN and ±inf to None, keys to strings."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
