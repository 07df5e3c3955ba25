"""Translate links that are written for GitHub, and link inline code to what it names."""

import posixpath
import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from .paths import DOCS_DIRECTORY, GENERATED_DIRECTORY, ROOT, find_page
from .source_pages import create_source_url

# A code fence or code span, which is left as it is, or the `](path#anchor)` of a link or an image.
CODE_OR_LINK = re.compile(r"(?s:(`+).*?\1)|\]\((?P<path>[\w./-]+)(?P<anchor>#[^)\s]*)?\)")
IMAGE_SUFFIXES = (".png", ".svg")
SOURCE_PATH = re.compile(r"\w+/[\w/]+\.(py|md)")
# A dotted name, a capitalized name or a call. A bare `train` may be a command or a variable.
API_NAME = re.compile(r"(?P<name>\w+(\.\w+)+|[A-Z]\w+|\w+(?=\())(\(.*\))?")


def format_sphinx_path(path: Path) -> str:
    """Return `path` in the form that Sphinx resolves from any page: /, then relative to docs/."""
    return "/" + path.relative_to(DOCS_DIRECTORY, walk_up=True).as_posix()


def translate_links(env: BuildEnvironment, markdown: str, origin: Path) -> str:
    """Point each relative link in the file `origin` to its target's page or source listing."""
    docname = find_page(origin).relative_to(DOCS_DIRECTORY).with_suffix("").as_posix()

    def translate_link(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (origin.parent / match["path"]).resolve()
        anchor = match["anchor"] or ""
        if not target.exists() or target.is_relative_to(GENERATED_DIRECTORY):
            return match[0]  # MyST resolves it, or warns
        if page := find_page(target):
            return f"]({format_sphinx_path(page)}{anchor})"
        if target.suffix in IMAGE_SUFFIXES:
            return f"]({format_sphinx_path(target)})"
        return f"]({create_source_url(env, docname, target)}{anchor}){{.external}}"

    return CODE_OR_LINK.sub(translate_link, markdown)


def translate_page_links(app: Sphinx, docname: str, source: list[str]) -> None:
    """Translate the links of a Markdown page under docs/. pages.py translates the others."""
    path = Path(app.env.doc2path(docname)).resolve()
    if path.suffix == ".md" and not path.is_relative_to(GENERATED_DIRECTORY):
        source[0] = translate_links(app.env, source[0], path)


def create_code_reference(env: BuildEnvironment, code: str) -> nodes.Element | None:
    """Return an empty link to the file or the API entry that `code` may name, or None."""
    if SOURCE_PATH.fullmatch(code) and (ROOT / code).is_file():
        page = find_page(ROOT / code)
        if page is None:
            return nodes.reference(refuri=create_source_url(env, env.docname, ROOT / code))
        docname, _ = posixpath.splitext(format_sphinx_path(page))
        return addnodes.pending_xref(
            refdomain="std", reftype="doc", reftarget=docname, refexplicit=True
        )
    if match := API_NAME.fullmatch(code):
        # Sphinx tries the name, minispec.name and minispec.learn.name, else leaves plain code.
        scope = {"py:module": "minispec", "py:class": "learn"}
        return addnodes.pending_xref(
            refdomain="py", reftype="obj", reftarget=match["name"], **scope
        )
    return None


def link_inline_code(app: Sphinx, doctree: nodes.document) -> None:
    """Link each code span that names a file of the checkout or an entry of the API reference."""
    unlinkable_parents = (nodes.reference, nodes.title, addnodes.pending_xref)
    for literal in list(doctree.findall(nodes.literal)):
        if isinstance(literal.parent, unlinkable_parents):
            continue
        reference = create_code_reference(app.env, literal.astext())
        if reference is not None:
            literal.parent.replace(literal, reference)
            reference += literal


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", translate_page_links)
    app.connect("doctree-read", link_inline_code)
    return {"parallel_read_safe": True}
