"""The output of `--plot`: one file for each spectrum, with a unique and portable name."""

import hashlib
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..classifier import Result
from ..formats.output import OutputExistsError
lazy from ..plots import plot_result, save_figure

_MAX_NAME_LENGTH = 60  # characters, for the file name and the object name separately


class PlotWriter:
    """Saves plots of results as "png", "pdf" or "svg". Does nothing if `directory` is None."""

    def __init__(self, directory: str | None, file_format: str) -> None:
        self.directory = Path(directory) if directory else None
        self.file_format = file_format
        # (stem, source hash) -> the last file number tried in this run
        self.last_numbers = Counter[tuple[str, str]]()
        if self.directory:
            self.directory.mkdir(parents=True, exist_ok=True)

    def save_plot(self, result: Result) -> None:
        """Save the plot of `result`, with a numeric suffix if another file has its name.

        A plot stores its spectrum's hash, so a later run overwrites only a plot of that spectrum.
        """
        if self.directory is None:
            return
        stem = _make_file_stem(result)
        source_hash = _hash_source(result)
        figure = plot_result(result)
        while True:
            self.last_numbers[stem, source_hash] += 1
            number = self.last_numbers[stem, source_hash]
            name = stem if number == 1 else f"{stem}-{number}"
            path = self.directory / f"{name}.{self.file_format}"
            with suppress(OutputExistsError):
                save_figure(figure, path, source_hash)
                return


def _make_file_stem(result: Result) -> str:
    """Combine the file name and the object name into a stem that is valid on any platform."""
    file_name = Path(result.file).stem[:_MAX_NAME_LENGTH]
    object_name = result.name[:_MAX_NAME_LENGTH]
    combined_name = file_name if file_name == object_name else f"{file_name} {object_name}"
    stem = re.sub(r"[^A-Za-z0-9+-]+", "_", combined_name).strip("_+-")
    return stem or "spectrum"


def _hash_source(result: Result) -> str:
    """Hash the spectrum's resolved path and name, so that a plot's metadata reveal neither."""
    identity = (str(Path(result.file).resolve()), result.name)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()
