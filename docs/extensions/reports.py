"""Run a paper's study, and convert its report.html to a page of the manual."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from sphinx.util import logging

from minispec import papers
from minispec.parallel import get_thread_count

from .cache import get_cached_directory

logger = logging.getLogger(__name__)

FULL_NOTE = "This is the full study, as `minispec reproduce {paper}` writes it."
QUICK_NOTE = (
    "**This is the quick study**, with fewer and smaller committees, so its numbers and verdicts "
    "are not those of `minispec reproduce {paper}`. Build without `-D quick_study=1` for those."
)
HEADER_TEMPLATE = """\
# {title}

```{{note}}
{note}
[Reproducing the papers](/papers.md) discusses the results, and
{{download}}`results.json <{results}>` has the numbers.
```"""


def run_study(paper: str, quick: bool) -> Path:
    """Return the directory of a paper's report.html, results.json and figures."""

    def write_study(directory: Path) -> None:
        logger.info("reproducing %s", paper)
        with ProcessPoolExecutor(min(get_thread_count(), papers.MAX_WORKER_COUNT)) as executor:
            papers.reproduce(paper, directory, progress=logger.info, quick=quick, executor=executor)

    return get_cached_directory(f"{paper}-quick" if quick else paper, "", write_study)


def convert_report(html: str, paper: str, quick: bool) -> str:
    """Return a report as MyST Markdown, with its files in the subdirectory named `paper`."""
    report = BeautifulSoup(html, "html.parser")
    note = (QUICK_NOTE if quick else FULL_NOTE).format(paper=paper)
    results = f"{paper}/results.json"
    blocks = [HEADER_TEMPLATE.format(title=report.h1.text, note=note, results=results)]
    blocks += [_convert_element(element, paper) for element in report.h1.find_next_siblings()]
    return "\n\n".join(blocks) + "\n"


def _convert_element(element: Tag, image_directory: str) -> str:
    """Return a heading or an image as Markdown, so that Sphinx tracks it, and the rest as HTML."""
    if element.name == "h2":
        return f"## {element.text}"
    if element.img:
        image = f"![{element.figcaption.b.text}]({image_directory}/{element.img['src']})"
        return f'<figure class="report">\n\n{image}\n\n{element.figcaption}</figure>'
    if element.table:
        element["class"] = "report"
        element.table["class"] = "docutils"
        element.table.wrap(Tag(name="div", attrs={"class": "table-wrapper container"}))
    return str(element)
