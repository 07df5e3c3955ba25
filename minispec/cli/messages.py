"""One-line messages on standard error."""

import sys


def replace_unprintable(text: str) -> str:
    """Replace line breaks, terminal escape codes and other unprintable characters with "?"."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "?" for character in text)


def print_message(message: str) -> None:
    """Print `message` as one line on standard error."""
    print(replace_unprintable(message), file=sys.stderr, flush=True)


def print_error(message: str) -> None:
    """Print `message` as one line on standard error, after the program name."""
    print_message(f"minispec: {message}")
