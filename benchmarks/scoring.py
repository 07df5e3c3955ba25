"""Scoring of results against catalogue types, for the benchmarks and the tests."""

import numpy as np

from minispec.learn.metrics import sigma_68
from minispec.spectra.mk import LUMINOSITY_CLASSES

CLASS_NUMBERS = {name: index + 1 for index, name in enumerate(LUMINOSITY_CLASSES)}
COMPACT_KINDS = ("white dwarf", "hot subdwarf", "cool subdwarf")


def get_numeric_column(results, name):
    """Return the field `name` of n results as floats (n,), with NaN for None."""
    return np.array([getattr(result, name) for result in results], dtype=float)


def get_text_column(results, name):
    """Return the field `name` of n results as strings (n,)."""
    return np.array([getattr(result, name) for result in results])


def has_flag(results, flag):
    """Return a mask (n,) of the results whose `flags` contain `flag`."""
    return np.array([flag in result.flags for result in results])


def get_class_numbers(results):
    """Return each result's luminosity class (n,) from 1 to 5, or NaN."""
    return np.array([CLASS_NUMBERS.get(result.luminosity_class, np.nan) for result in results])


def has_wrong_class(results, stars):
    """Return True (n,) where a class of probability 0.6 or more is off by two or more."""
    is_confident = get_numeric_column(results, "luminosity_probability") >= 0.6
    return is_confident & (np.abs(get_class_numbers(results) - stars.luminosity) >= 2)


class Evaluation:
    """The `results` for a `library`, compared with its catalogue types. Arrays are (stars,)."""

    def __init__(self, results, library):
        self.residual = get_numeric_column(results, "spt") - library.spt
        self.spt_error = get_numeric_column(results, "spt_error")
        self.withheld = get_text_column(results, "type") == ""
        self.compact = np.isin(get_text_column(results, "kind"), COMPACT_KINDS)
        self.wrong_class = has_wrong_class(results, library)
        self.peculiar = get_text_column(results, "peculiarity") != ""
        self.poor_fit = has_flag(results, "poor_fit")
        tolerance = np.maximum(3, 3 * self.spt_error)
        self.within_tolerance = np.abs(self.residual) <= tolerance  # False where withheld
        self.has_residual = np.isfinite(self.residual)

    @property
    def sigma_68(self):
        """σ68 of the finite residuals, in SpT."""
        return sigma_68(self.residual[self.has_residual])

    @property
    def coverage(self):
        """The fraction of the finite residuals that are within `spt_error`."""
        return np.mean((np.abs(self.residual) <= self.spt_error)[self.has_residual])

    @property
    def outlier_fraction(self):
        """The fraction of the finite residuals that exceed both 3 SpT and 3 × `spt_error`."""
        return np.mean(~self.within_tolerance[self.has_residual])


def print_heading(*columns):
    """Print the header of a Markdown table with these column titles."""
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("| " + " | ".join(cells) + " |", flush=True)
