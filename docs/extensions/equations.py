"""Find a plain-text equation in a docstring, and convert it to LaTeX."""

import re

# A description follows its equation after a wide gap, or begins with any other word.
EQUATION_WORDS = "exp|log|gain|momentum|prior|diag"
EQUATION_END = re.compile(rf" {{3,}}|[,.:]? +(?!{EQUATION_WORDS})[A-Za-z]{{2,}}\b|[.:]?$")

# Applied in order.
LATEX_SUBSTITUTIONS = [
    (r"sample_weight", "w"),
    (r"σ68", "σ_{68}"),
    (r"ŷ", r"\\hat{y}"),
    (r"_int\b", r"_{\\text{int}}"),
    (r"_([a-z]{2})\b", r"_{\1}"),
    (r"\^\((.*?)\)", r"^{\1}"),
    (r"√\((.*)\)$", r"\\sqrt{\1}"),
    (r"(\w)\N{COMBINING MACRON}", r"\\bar{\1}"),
    (r"\b(exp|log)\b", r"\\\1"),
    (r"argmax", r"\\operatorname{argmax}"),
    (r"\b(gain|momentum|prior|diag)\b", r"\\text{\1}"),
    (r"\} (?=[gΔ])", r"}\\, "),
    (r"([,%]) ", r"\1\\; "),
    (r"%", r"\\%"),
    (r"Σ", r"\\sum "),
    (r"²", "^2"),
    (r"ᵀ", r"^\\top "),
    (r"<=", r"\\le "),
    (r"·", r"\\cdot "),
    (r"∝", r"\\propto "),
]


def find_equations(docstring: str, left_side: str) -> list[str]:
    """Return each equation in `docstring` that starts with `left_side` and then = or ∝."""
    equations = []
    for match in re.finditer(rf"(?<!\S){re.escape(left_side)} +([=∝] .*)", docstring):
        right_side = re.sub(r", +(?=\S+ =)", ", ", match[1])  # a second equation on the same line
        end = EQUATION_END.search(right_side).start()
        equations.append(f"{left_side} {right_side[:end]}")
    return equations


def convert_to_latex(equation: str) -> str:
    """Return the LaTeX of an equation in the docstrings' notation."""
    for pattern, replacement in LATEX_SUBSTITUTIONS:
        equation = re.sub(pattern, replacement, equation)
    return equation
