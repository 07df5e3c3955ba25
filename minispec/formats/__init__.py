"""Readers of spectra and libraries. A file's format is detected from its content.

Data flow in one direction, file -> Record -> Spectrum:

    files.py                        opens a file and dispatches to fits.py, text.py or batch.py
    images.py, tables.py, text.py   extract the arrays and header cards into a Record
    columns.py, positions.py        give each array a role, by its name or else by its position
    candidates.py                   decides which arrays are spectra, or that the file is ambiguous
    survey.py, surveys/             apply the conventions of a survey or pipeline to the Record
    build.py                        converts the Record to Spectrum objects
    arms.py                         merges the spectrograph arms of each object
"""

from .files import read_spectra, read_spectrum
from .libraries import read_library
from .objects import as_spectrum

__all__ = ["as_spectrum", "read_library", "read_spectra", "read_spectrum"]
