"""Convert a tutorial script to an executed notebook, and that notebook to a page."""

import copy
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from sphinx.util import logging

from .cache import get_cached_directory
from .paths import ROOT
from .solutions import TODO_LINE, read_solutions

logger = logging.getLogger(__name__)

CELL_TIMEOUT = 900  # seconds
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}

# HTML, since both Jupyter and MyST render it collapsed.
SOLUTION_TEMPLATE = """\
<details class="solution">
<summary>Solution</summary>

In place of the line marked `# TODO`:

```python
{code}
```

</details>"""

DOWNLOADS_TEMPLATE = """\
```{{container}} downloads
{{download}}`Download the notebook <{notebook}>` {{download}}`Download the script <{script}>`
```"""


def build_notebook(script: Path) -> NotebookNode:
    """Return the notebook of `script`, with its outputs and a solution after each exercise."""
    notebook = jupytext.read(script, fmt="py:percent")
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNELSPEC})
    _add_outputs(notebook, script.stem)
    _insert_solutions(notebook, read_solutions(script))
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # the default is random, so Sphinx would reread every lesson
        cell.metadata = NotebookNode()
    return notebook


def build_page(notebook: NotebookNode, notebook_link: str, script_link: str) -> NotebookNode:
    """Return a copy of `notebook` with download links under its title, and MyST-NB's metadata."""
    page = copy.deepcopy(notebook)
    title, introduction = page.cells[0].source.split("\n", 1)
    downloads = DOWNLOADS_TEMPLATE.format(notebook=notebook_link, script=script_link)
    page.cells[0].source = f"{title}\n\n{downloads}\n{introduction}"
    for cell in _get_code_cells(page):
        if "inspect.getsource" in cell.source:
            cell.metadata["mystnb"] = {"text_lexer": "python"}
        if filename := re.search(r'"\d+_(\w+)\.png"', cell.source):
            alt_text = "Figure: " + filename[1].replace("_", " ")
            cell.metadata["mystnb"] = {"image": {"alt": alt_text}}
    return page


def _get_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _add_outputs(notebook: NotebookNode, name: str) -> None:
    """Give each code cell its outputs. Only a change of the code, not the text, executes again."""

    def execute_notebook(directory: Path) -> None:
        logger.info("executing %s", name)
        with TemporaryDirectory() as working_directory:
            client = NotebookClient(copy.deepcopy(notebook), timeout=CELL_TIMEOUT)
            client.log.setLevel("WARNING")
            client.create_kernel_manager().transport_encryption = "auto"  # else the kernel warns
            # On a busy machine, BLAS threads spend their time waiting for each other.
            environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
            executed = client.execute(cwd=working_directory, env=environment)
        nbformat.write(executed, directory / "executed.ipynb")

    cells = _get_code_cells(notebook)
    directory = get_cached_directory(name, repr([cell.source for cell in cells]), execute_notebook)
    executed = nbformat.read(directory / "executed.ipynb", as_version=4)
    notebook.metadata.language_info = executed.metadata.language_info
    for cell, executed_cell in zip(cells, _get_code_cells(executed), strict=True):
        cell.outputs = executed_cell.outputs
        cell.execution_count = executed_cell.execution_count


def _insert_solutions(notebook: NotebookNode, solutions: list[str]) -> None:
    """Insert a collapsed solution after each cell that has a TODO line."""
    indices = [index for index, cell in enumerate(notebook.cells) if TODO_LINE.search(cell.source)]
    for index, code in reversed(list(zip(indices, solutions, strict=True))):
        cell = nbformat.v4.new_markdown_cell(SOLUTION_TEMPLATE.format(code=code))
        notebook.cells.insert(index + 1, cell)
