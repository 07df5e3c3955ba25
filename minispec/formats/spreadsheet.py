"""Text that is safe to write into a cell of a CSV file."""

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_formula(text: str, cell: str) -> str:
    """Prefix a cell with an apostrophe if a spreadsheet would evaluate it as a formula.

    Parameters
    ----------
    text : str
        The user's text, as given. Leading whitespace does not hide a formula.
    cell : str
        The same text with its control characters replaced.

    Returns
    -------
    str
        `cell`, with or without the apostrophe.
    """
    is_formula = text.lstrip().startswith(_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell
