"""Render equations as MathML at build time, so that a page needs no script and no network."""

import re
from html import escape, unescape
from importlib.metadata import distribution
from itertools import pairwise
from xml.etree import ElementTree

from docutils import nodes
from latex2mathml.converter import convert_to_element
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

logger = logging.getLogger(__name__)

# Browsers need an OpenType math font to size radicals and sums, and not every system has one.
FONT_PATH = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
EQUATION_TAG = re.compile(r"\\tag\{(.*?)\}")
FUNCTION_NAMES = {"argmax", "cosh", "exp", "log", "mean"}
OPENING_DELIMITERS = {"(", "["}
THIN_SPACE = "0.167em"


def convert_latex(latex: str, display: str, node: nodes.Element) -> str:
    """Return the MathML of `latex`, and warn at `node` of any unknown command."""
    math = convert_to_element(latex, display=display)
    for element in math.iter():
        element.text = unescape(element.text or "")  # latex2mathml stores character references
        if "\\" in element.text:
            logger.warning("unknown LaTeX command %s in %r", element.text, latex, location=node)
    for accented_symbol in math.iter("mover"):
        accented_symbol.set("accent", "true")  # otherwise a bar is as small as a superscript
    for row in math.iter("mrow"):
        apply_tex_spacing(row)
    return ElementTree.tostring(math, encoding="unicode")


def apply_tex_spacing(row: ElementTree.Element) -> None:
    """Space the children of `row` as TeX does: browsers infer spacing from nesting, not context."""
    for previous, element in pairwise([None, *row]):
        follows_operand = previous is not None and (previous.tag != "mo" or previous.text == ")")
        base = element[0] if element.tag in ("msub", "msup") else element
        if base.text in ("|", "/"):
            base.attrib |= {"lspace": "0", "rspace": "0"}
        elif base.text in FUNCTION_NAMES:
            base.tag = "mo"
            base.attrib |= {"lspace": THIN_SPACE if follows_operand else "0", "rspace": THIN_SPACE}
        elif base.text == "−" and not follows_operand and getattr(previous, "text", "") != "|":
            base.set("form", "prefix")
        elif base.text in OPENING_DELIMITERS and getattr(previous, "text", "") in FUNCTION_NAMES:
            previous.set("rspace", "0")


def visit_inline_math(translator: HTML5Translator, node: nodes.math) -> None:
    translator.body.append(convert_latex(node.astext(), "inline", node))
    raise nodes.SkipNode


def visit_display_math(translator: HTML5Translator, node: nodes.math_block) -> None:
    latex = EQUATION_TAG.sub("", node.astext())
    translator.body.append(translator.starttag(node, "div", CLASS="equation"))
    translator.body.append(convert_latex(latex, "block", node))
    if tag := EQUATION_TAG.search(node.astext()):
        translator.body.append(f'<span class="equation-tag">({escape(tag[1])})</span>')
    translator.body.append("</div>\n")
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (visit_inline_math, None), (visit_display_math, None))
    app.config.html_static_path.append(str(FONT_PATH))
    return {"parallel_read_safe": True}
