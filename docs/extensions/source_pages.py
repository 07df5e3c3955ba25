"""A listing of each linked file or directory, so that source links work without a network."""

import inspect
import pkgutil
from collections.abc import Iterator
from functools import cached_property
from html import escape
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.osutil import relative_uri

from .paths import ROOT


def get_linked_paths(env: BuildEnvironment) -> set[Path]:
    """Return the paths to list, relative to ROOT. `env` keeps them between incremental builds."""
    return vars(env).setdefault("linked_source_paths", set())


def create_source_url(
    env: BuildEnvironment, docname: str, path: Path, line_number: int | None = None
) -> str:
    """Schedule a listing of `path`, and return its URL relative to the page `docname`."""
    relative_path = path.relative_to(ROOT)
    get_linked_paths(env).add(relative_path)
    url = relative_uri(docname, f"source/{relative_path.as_posix()}.html")
    return url if line_number is None else f"{url}#line-{line_number}"


def locate_definition(module_name: str, qualified_name: str) -> tuple[Path, int] | None:
    """Return the file and line number of a class or function, or None for any other object."""
    definition = pkgutil.resolve_name(module_name)
    for name in qualified_name.split("."):
        definition = getattr(definition, name, None)  # a dataclass field has no class attribute
    if isinstance(definition, property):
        definition = definition.fget
    elif isinstance(definition, cached_property):
        definition = definition.func
    definition = inspect.unwrap(definition)
    if not (inspect.isclass(definition) or inspect.isroutine(definition)):
        return None
    if not getattr(definition, "__module__", "").startswith("minispec"):
        return None
    _, line_number = inspect.getsourcelines(definition)
    return Path(inspect.getfile(definition)).resolve(), line_number


def add_source_links(app: Sphinx, doctree: nodes.document) -> None:
    """Append a [source] link to the signature of each class and function."""
    for signature in doctree.findall(addnodes.desc_signature):
        if location := locate_definition(signature["module"], signature["fullname"]):
            url = create_source_url(app.env, app.env.docname, *location)
            label = nodes.inline(text="[source]", classes=["viewcode-link"])
            signature += nodes.reference("", "", label, refuri=url)


def render_file(app: Sphinx, path: Path) -> str:
    """Return the highlighted HTML of a file, with an anchor on each line."""
    language = "python" if path.suffix == ".py" else "text"
    text = path.read_text(encoding="utf-8")
    highlighter = app.builder.highlighter
    html = highlighter.highlight_block(text, language, linenos="inline", linespans="line")
    return f'<div class="highlight-{language} notranslate">{html}</div>'


def render_directory(directory: Path, files: list[Path]) -> str:
    """Return an HTML list of links to the listings of `files`, which are in `directory`."""
    items = [f'<li><a href="{directory.name}/{f.name}.html">{f.name}</a></li>' for f in files]
    return f"<ul>{''.join(items)}</ul>"


def collect_source_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    """Yield the (name, context, template) of each listing."""
    bodies = {}
    for relative_path in sorted(get_linked_paths(app.env)):
        path = ROOT / relative_path
        if path.is_dir():
            files = sorted(path.glob("*.py"))
            bodies[path] = render_directory(path, files)
            bodies |= {file: render_file(app, file) for file in files}
        elif path.exists():  # it may have been deleted since an earlier build
            bodies[path] = render_file(app, path)
    for path, body in bodies.items():
        name = path.relative_to(ROOT).as_posix()
        context = {"title": escape(name), "body": f"<h1>{escape(name)}</h1>{body}"}
        yield f"source/{name}", context, "page.html"


def merge_linked_paths(
    app: Sphinx, env: BuildEnvironment, docnames: set[str], worker_env: BuildEnvironment
) -> None:
    """Collect the paths that a worker of a parallel build found."""
    get_linked_paths(env).update(get_linked_paths(worker_env))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", add_source_links)
    app.connect("env-merge-info", merge_linked_paths)
    app.connect("html-collect-pages", collect_source_pages)
    return {"parallel_read_safe": True}
