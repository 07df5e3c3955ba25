"""MK classification of stellar spectra, from scratch in NumPy.

The imports are lazy, so that the command answers --help, or Ctrl-C, before NumPy has loaded.
"""

lazy from . import classifier, formats, learn, papers, plots, spectra  # noqa: F401
lazy from .classifier import (
    Failure,
    Model,
    Result,
    Scores,
    as_columns,
    classify,
    classify_files,
    classify_many,
    cross_validate,
    evaluate,
    load_model,
    train,
)
lazy from .formats import read_library, read_spectra, read_spectrum
lazy from .formats.batch import write_batch
lazy from .learn import MLP, PCA, PNN, Committee, gradient_check
lazy from .spectra.errors import InputError
lazy from .spectra.library import Library
lazy from .spectra.mk import MKType, format_type, parse_type
lazy from .spectra.spectrum import Spectrum

__version__ = "0.4.0"

__all__ = [
    "MLP", "PCA", "PNN", "Committee", "Failure", "InputError", "Library", "MKType", "Model",
    "Result", "Scores", "Spectrum", "as_columns", "classify", "classify_files", "classify_many",
    "cross_validate", "evaluate", "format_type", "gradient_check", "load_model", "parse_type",
    "read_library", "read_spectra", "read_spectrum", "train", "write_batch",
]  # fmt: skip
