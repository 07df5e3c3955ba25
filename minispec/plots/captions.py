"""Format the title and subtitle of `plot_result`."""

from pathlib import Path

from ..classifier.results.result import Evidence, Result
from ..spectra.mk import LUMINOSITY_CLASSES, format_type

_CODE_POINT_LIMIT = 0x500  # end of the Cyrillic block; the default font has few glyphs above it


def format_title(result: Result) -> str:
    """Return one line with the spectrum's file and object names, its type and the type's error."""
    file = Path(result.file)
    if result.name == file.stem:
        spectrum_name = file.name[:70]
    else:
        spectrum_name = "  ".join(text[:40] for text in (file.name, result.name) if text)
    type_text = result.mk or result.type or "type withheld"
    if result.spt_error:
        type_text += f" ± {result.spt_error:.1f} subtypes"
    title = f"{spectrum_name}:  {type_text}" if spectrum_name else type_text
    return replace_unsupported_characters(title)


def format_subtitle(result: Result) -> str:
    """Return two lines: measurements and flags, then the votes or, without a type, the note."""
    values_by_template = {
        "FWHM {:.1f} Å": result.fwhm,
        "S/N {:.0f}": result.snr,
        "{:+.0f} km/s": result.velocity,
        "E = {:.1f}%": result.reconstruction_error,
        "misfit {:.2f}": result.misfit,
    }
    measurements = [
        template.format(value)
        for template, value in values_by_template.items()
        if value is not None
    ]
    explanation = result.note
    if result.type and result.evidence:
        explanation = _format_votes(result.evidence)
        if result.luminosity_class:
            explanation += f"  {_format_class_probabilities(result.evidence)}"
    if result.type and result.secondary:
        explanation += f"  Subtracted: {result.secondary_fraction:.0%} like {result.secondary}."
    return ",  ".join([*measurements, *result.flags]) + f"\n{explanation}"


def _format_votes(evidence: Evidence) -> str:
    """Return a sentence with the range of the committee members' types, and the PNN's type."""
    earliest = format_type(float(evidence.votes.min()))
    latest = format_type(float(evidence.votes.max()))
    vote_range = earliest if earliest == latest else f"{earliest} to {latest}"
    return f"The committee votes {vote_range}, the PNN {format_type(evidence.pnn_spt)}."


def _format_class_probabilities(evidence: Evidence) -> str:
    """Return a sentence with each luminosity class whose probability exceeds 2%."""
    classes = zip(LUMINOSITY_CLASSES, evidence.probabilities)
    entries = [f"{name} {probability:.0%}" for name, probability in classes if probability > 0.02]
    return f"Class {', '.join(entries)}."


def replace_unsupported_characters(text: str) -> str:
    """Replace the characters for which the default font may have no glyph.

    Parameters
    ----------
    text : str
        Text to be drawn.

    Returns
    -------
    str
        `text` with "?" for each character that is unprintable, or at or above U+0500.
    """
    return "".join(
        character if character.isprintable() and ord(character) < _CODE_POINT_LIMIT else "?"
        for character in text
    )
