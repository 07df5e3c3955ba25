"""Check real files against their expected results: python -m benchmarks.real_files DIRECTORY

DIRECTORY/expected.csv has the columns file, first_A, last_A, pixels, medium, outcome, type,
tolerance and note. For a directory of one star in many layouts, its columns are file, spectra (the
count) and note, and every file must match the first. What a note requires is checked, and options
that it names ("with --unit nm") are used. The exit status is 1 if any row fails.
"""

import argparse
import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import minispec
from minispec.formats import read_spectra
from minispec.spectra.mk import parse_type

MAX_SPT_DIFFERENCE = 0.5  # between two layouts of one star
MAX_VELOCITY_DIFFERENCE = 25  # km/s
MAX_FEH_DIFFERENCE = 0.2  # dex
MAX_OTHER_STAR_SPT_ERROR = 3  # of a star that a layout's note names by its type
MAX_ERROR_BARS = 2


def has_expected_axis(spectrum: minispec.Spectrum, row: dict[str, str]) -> bool:
    """Return whether the medium, the pixel count and both ends (to 0.1 pixel) match `row`."""
    axis = spectrum.wavelength
    pixel_count = int(row["pixels"])
    if " arm" in row["note"]:  # the row describes the first arm, and the other arms follow it
        axis = axis[:pixel_count]
    pixel_widths = np.diff(axis)[[0, -1]]
    expected_ends = [float(row["first_A"]), float(row["last_A"])]
    offsets = np.abs(axis[[0, -1]] - expected_ends) / pixel_widths
    tolerance = 1.0 if "one pixel" in row["note"] else 0.1
    return (
        len(axis) == pixel_count and spectrum.medium == row["medium"] and offsets.max() <= tolerance
    )


def has_expected_outcome(result: minispec.Result, row: dict[str, str]) -> bool:
    """Return whether `result` satisfies the outcome, type, tolerance and note of `row`."""
    outcome = row["outcome"]
    if not satisfies_note(result, row["note"]):
        return False
    if not satisfies_parameter_note(result, row):
        return False
    if outcome == "read":
        return True
    if outcome == "flagged":
        return bool(result.flags)
    if result.spt is None:
        return "withheld" in outcome and bool(result.flags)
    if "type" not in outcome:
        return False
    return abs(result.spt - parse_type(row["type"]).spt) <= float(row["tolerance"])


def satisfies_note(result: minispec.Result, note: str) -> bool:
    """Return whether `result` meets the constraints in `note` on its peculiarity, kind or flags."""
    if "no peculiarity" in note and result.peculiarity:
        return False
    if "no kind of star" in note and result.kind not in ("", "unknown"):
        return False
    if "both must be found" in note and not str(result.row().get("secondary")).startswith("D"):
        return False
    if "no class I-III without a colon" in note:
        is_giant = result.luminosity_class in ("I", "II", "III")
        if is_giant and ":" not in result.mk:
            return False
    flag_match = re.search(r"no type, or the flag (?P<flag>\w+)", note)
    if flag_match and result.type:
        return flag_match["flag"] in result.flags
    return True


def satisfies_parameter_note(result: minispec.Result, row: dict[str, str]) -> bool:
    """Return whether the error bars of `result` cover the values in `row`, if its note asks."""
    note = row["note"]
    if "Teff within two error bars" in note and result.teff is not None:
        teff = float(re.search(r"Teff (\d+)", row["type_from"])[1])
        return abs(result.teff - teff) <= MAX_ERROR_BARS * result.teff_error
    if "feh is empty or within two error bars" in note and result.feh is not None:
        feh = float(re.search(r"\[Fe/H\] (-?[\d.]+)", row["type_from"])[1])
        return abs(result.feh - feh) <= MAX_ERROR_BARS * result.feh_error
    if "the error bar or a flag should own" in note and not result.flags:
        return abs(result.spt - parse_type(row["type"]).spt) <= MAX_ERROR_BARS * result.spt_error
    return True


def satisfies_variant_note(spectrum: minispec.Spectrum, note: str) -> bool:
    """Return whether `spectrum` gets no type when cut or blurred as `note` says."""
    match = re.search(r"cut to (\d+)-(\d+) A or blurred to (\d+) A it must still get no type", note)
    if not match:
        return True
    first, last, fwhm = map(float, match.groups())
    is_valid = np.isfinite(spectrum.flux)
    wavelength = np.arange(*spectrum.wavelength[[0, -1]])  # 1 Å pixels
    flux = np.interp(wavelength, spectrum.wavelength[is_valid], spectrum.flux[is_valid])
    kernel = np.exp(-4 * np.log(2) * (np.arange(-2 * fwhm, 2 * fwhm + 1) / fwhm) ** 2)
    blurred_flux = np.convolve(flux, kernel, "same") / np.convolve(0 * flux + 1, kernel, "same")
    blurred = minispec.Spectrum(wavelength, blurred_flux, medium=spectrum.medium)
    results = [minispec.classify(spectrum, range=(first, last)), minispec.classify(blurred)]
    return not any(result.type for result in results)


def parse_options(note: str) -> dict[str, str]:
    """Return the keyword arguments for a note such as "with --unit nm"."""
    options = re.findall(r"--([\w-]+) (\S+)", note) if note.startswith("with --") else []
    return {name.replace("-", "_"): value for name, value in options}


def matches_reference(result: minispec.Result, reference: minispec.Result) -> bool:
    """Return whether `result` has the type, velocity and metallicity of `reference`."""
    return bool(
        result.type
        and abs(result.spt - reference.spt) <= MAX_SPT_DIFFERENCE
        and abs(result.velocity - reference.velocity) <= MAX_VELOCITY_DIFFERENCE
        and (reference.feh is None or abs(result.feh - reference.feh) <= MAX_FEH_DIFFERENCE)
    )


def has_expected_stars(
    results: list[minispec.Result], reference: minispec.Result, note: str
) -> bool:
    """Return whether each result is the `reference` star, or the star that `note` lists there."""
    if "no type" in note:  # of the last spectrum
        *others, last = results
        return not last.type and all(matches_reference(other, reference) for other in others)
    stars = ["reference"] * len(results)
    if "a row each" in note:
        stars = re.findall(r"reference|target|\b[OBAFGKM]\d\b", note.partition(":")[0])
    return len(stars) == len(results) and all(
        matches_reference(result, reference)
        if star in ("reference", "target")
        else result.type and abs(result.spt - parse_type(star).spt) <= MAX_OTHER_STAR_SPT_ERROR
        for star, result in zip(stars, results)
    )


def has_expected_arrays(path: Path, results: list[minispec.Result], note: str) -> bool:
    """Return whether the file has the medium, range, error, rows and names that `note` states."""
    spectra = read_spectra(path, **parse_options(note))
    first = spectra[0]
    checks = []
    if match := re.search(r"(?:^|; |in )(air|vacuum)\b", note):
        checks.append(all(spectrum.medium == match[1] for spectrum in spectra))
    if match := re.search(r"(\d+)-(\d+) A in all", note):
        ends = list(map(float, match.groups()))
        checks.append(np.allclose(first.wavelength[[0, -1]], ends, rtol=0, atol=1))
    if match := re.search(r"the error is (\d+)", note):
        checks.append(first.error is not None and np.allclose(first.error, float(match[1])))
    if "--error-column" in note:
        checks.append(first.error is not None)
    if "all rows are read" in note:
        checks.append(np.isfinite(first.flux).sum() == len(path.read_text().splitlines()) - 1)
    if "named after the column" in note:
        column_names = path.read_text().partition("\n")[0].split(",")
        checks.append([result.name for result in results] == column_names[1:])
    if "when its folder is given" in note:
        files = [outcome.file for outcome in minispec.classify_files(path.parent)]
        checks.append(str(path) in files)
    return all(checks)


def is_permitted_refusal(path: Path, message: str, note: str) -> bool:
    """Return whether `note` permits a refusal, and `message` names what the note requires."""
    if match := re.search(r"refusal that names (--[\w-]+)", note):
        return match[1] in message
    if "the same refusal" in note:
        return "--flux-column" in message
    if "refusal that names the column" in note:
        return path.read_text().partition("\n")[0].split(",")[1] in message.removeprefix(str(path))
    if "the error names the first such line" in note:
        lines = enumerate(path.read_text().splitlines(), 1)
        line_number = next(number for number, line in lines if line.endswith("*"))
        return bool(re.search(rf"\bline {line_number}\b", message))
    return False


def check_layout(directory: Path, row: dict[str, str], reference_file: str) -> tuple[str, str]:
    """Return the status of one layout, "ok" or a failure code, and a summary of its results."""
    path = directory / row["file"]
    note = row["note"]
    reference = minispec.classify(directory / reference_file)
    try:
        results = minispec.classify_many(path, **parse_options(note))
    except minispec.InputError as error:
        return "ok" if is_permitted_refusal(path, str(error), note) else "REFUSED", str(error)
    actual = "; ".join(map(str, results))
    if len(results) != int(row["spectra"]) or not has_expected_stars(results, reference, note):
        return "OUTCOME", actual
    return "ok" if has_expected_arrays(path, results, note) else "ARRAYS", actual


def format_result(result: minispec.Result) -> str:
    """Format a result as its type, or "withheld", followed by its flags."""
    label = result.mk or result.type or "withheld"
    return f"{label} {';'.join(result.flags)}".strip()


def check_file(directory: Path, row: dict[str, str]) -> tuple[str, str]:
    """Return the status of one file, "ok" or a failure code, and a summary of its results."""
    path = directory / row["file"]
    if not path.exists():
        return "ABSENT", ""
    try:
        spectra = list(read_spectra(path))
        results = [minispec.classify(spectrum) for spectrum in spectra]
    except minispec.InputError as error:
        status = "ok" if row["outcome"] == "refused" else "REFUSED"
        return status, str(error)
    actual = ", ".join(dict.fromkeys(map(format_result, results)))
    if row["outcome"] == "refused":
        return "OUTCOME", actual
    if not all(has_expected_outcome(result, row) for result in results):
        return "OUTCOME", actual
    if not all(satisfies_variant_note(spectrum, row["note"]) for spectrum in spectra):
        return "VARIANT", actual
    if not all(has_expected_axis(spectrum, row) for spectrum in spectra):
        return "AXIS", actual
    return "ok", actual


def main(argv: Sequence[str] | None = None) -> int:
    """Print a line for each file and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args(argv).directory
    if not (directory / "expected.csv").is_file():
        parser.error(f"directory must contain expected.csv, got {directory}")
    with (directory / "expected.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    pass_count = 0
    for row in rows:
        if "spectra" in row:  # a directory of one star in many layouts
            status, actual = check_layout(directory, row, reference_file=rows[0]["file"])
            expected = ""
        else:
            status, actual = check_file(directory, row)
            expected = f"{row['outcome']:17}{row['type']:9}"
        if status == "ok":
            pass_count += 1
        print(f"{status:8}{row['file']:46}{expected}{actual}")
    print(f"{pass_count} of {len(rows)} files as expected")
    return 0 if pass_count == len(rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
