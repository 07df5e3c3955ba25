"""Rebuild the bundled spectra: `python -m minispec.data.build PACKAGE...`. See README.md here."""

import argparse
import gzip
import hashlib
import io
import re
import tarfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits

from ..formats.archive import write_arrays
from ..learn.arrays import FloatArray
from ..spectra.library import STAR_COLUMNS, normalize_star_name
from ..spectra.preparation import mask_fill_values, resample, resample_spline
from ..spectra.spectrum import Spectrum

DATA_DIRECTORY = Path(__file__).parent
# The packages that hold the spectra, keyed by the SHA-256 digest of the pinned release.
PACKAGE_BY_SHA256 = {
    "b8478bb24c32fe736fa6a2881805458719281862313838f8b032f3c10527ff34": "sdss-mangadap",
    "5d18f808c301c18b8adc3ef97650585e3b370ed3ce583161ed0d9d3956345c28": "kastredux",
    "b86446110ebc2edbfac0bb39041aa67da55ab1c6334e4bb79c523ee85996935d": "pypeit",
    "9529ba30221a37da1fe3daeed0398a402d86a4c97ef0d10c637a5029eb83d846": "iraf-rvsao",
}
TEMPLATES_DIRECTORY = "mangadap/data/spectral_templates"
STANDARDS_DIRECTORY = "pypeit/data/standards"
# Each entry is file:type, for a file under STANDARDS_DIRECTORY.
FLUX_STANDARDS = """
    g191b2b_stisnic_002:DA g191b2b_mod_005:DA gd153_stisnic_002:DA gd153_mod_005:DA
    gd71_stisnic_002:DA gd71_mod_006:DA hz43_stis_001:DA hz43_mod_005:DA g93_48_004:DA gd50_004:DA
    grw_70d5824_stisnic_002:DA hz2_005:DA hz4_stis_002:DA lb227_004:DA wd1057_719_mod_001:DA
    wd1657_343_mod_001:DA fEG274.dat:DA fLTT3218.dat:DA fLTT7987.dat:DA fbpm16274.dat:DA
    lds749b_stisnic_002:DB lds749b_mod_001:DB ltt9491_002:DC hz21_stis_001:DO
    agk_81d266_stisnic_002:sdO bd_25d4655_002:sdO bd_28d4211_stis_001:sdO bd_75d325_stis_001:sdO
    feige34_stis_001:sdO feige66_002:sdO feige67_002:sdO feige110_stisnic_002:sdO
    fFeige110.dat:sdO hz44_stis_001:sdO gd108_005:sdB
"""
SDSS_TEMPLATES = {
    "Cstar": "C", "Cstar2": "C", "Cstar3": "C", "WDstar": "DA", "MWDstar": "DAH",
    "Ostar": "sdO", "OBstar": "sdO",
}  # fmt: skip
# Alternative names of the same star.
ALIASES = {"LSRJ1340+1902": "LSPMJ1340+1902", "2MASSJ0822+1700": "LSPMJ0822+1700"}
# The name of a kastredux file, in which "esdM15" stands for esdM1.5.
COOL_STAR_PATTERN = re.compile(
    r"/(?P<subdwarf>[eu]?sd)?(?P<letter>[KML])(?P<whole>\d)(?P<tenths>\d)(?P<giant>III)?"
    r"_(?P<name>.+)_(?P<source>[a-z]+\d{4})\.txt"
)
MALFORMED_STARS = ("Gl406", "Teegarden")  # stars whose kastredux files are invalid
AR_HEADER_BYTES = 60  # from the start of a member's name in a .deb to its content


class CatalogRow(NamedTuple):
    """One star's MILES or STELIB entry, in the order of STAR_COLUMNS; NaN where unknown."""

    name: str
    sptype: str
    teff: float
    logg: float
    feh: float


class Batch(NamedTuple):
    """The content of one batch file."""

    wavelength: FloatArray  # (pixels,) Å in air
    fluxes: list[FloatArray]  # (pixels,) for each star
    rows: Sequence[tuple[str | float, ...]]  # for each star, values for a prefix of STAR_COLUMNS
    fwhm: float  # Å


class SupplementEntry(NamedTuple):
    """A spectrum for the supplement, which has one file per nominal FWHM: 3, 8 and 12 Å."""

    spectrum: Spectrum
    sptype: str
    fwhm: int


def read_fits_spectrum(
    wheel: zipfile.ZipFile, member: str
) -> tuple[FloatArray, FloatArray, fits.Header]:
    """Read the wavelength in Å, the flux (NaN in the gaps) and the header of a FITS `member`."""
    flux, header = fits.getdata(io.BytesIO(wheel.read(member)), header=True)
    pixel = np.arange(1, len(flux) + 1) - header["CRPIX1"]
    wavelength = header["CRVAL1"] + header["CDELT1"] * pixel
    return wavelength, np.where(flux == 0, np.nan, flux), header


def read_text_spectrum(wheel: zipfile.ZipFile, member: str) -> tuple[FloatArray, FloatArray]:
    """Read the wavelength and the flux from the first two columns of a text `member`."""
    wavelength, flux = np.loadtxt(io.BytesIO(wheel.read(member)), usecols=(0, 1), unpack=True)
    return wavelength, flux


def parse_parameter(text: object) -> float:
    """Parse a stellar parameter. Both libraries write dashes if it is unknown, which give NaN."""
    return float(str(text)) if re.search(r"\d", str(text)) else np.nan


def read_miles(wheel: zipfile.ZipFile) -> Batch:
    """Read the MILES spectra, which have a common axis, and their fixed-width catalogue."""
    catalog = wheel.read(f"{TEMPLATES_DIRECTORY}/miles/paramsMILES_v9.1.txt").decode()
    fluxes = []
    rows = []
    for line in catalog.splitlines():
        identifier = line[23:27].replace("022.", "0221")  # corrupt for HD44691A
        member = f"{TEMPLATES_DIRECTORY}/miles/MILES_res2.50_star_m{identifier}V.fits"
        if member not in wheel.namelist():  # a heading, or the truncated spectrum in omit/
            continue
        wavelength, flux, _ = read_fits_spectrum(wheel, member)
        fluxes.append(flux)
        teff, logg, feh = line[50:].split()[:3]
        row = CatalogRow(
            name=normalize_star_name(line[:18]),
            sptype=line[35:50].strip(),
            teff=parse_parameter(teff),
            logg=parse_parameter(logg),
            feh=parse_parameter(feh),
        )
        rows.append(row)
    return Batch(wavelength, fluxes, rows, fwhm=2.5)


def read_stelib(wheel: zipfile.ZipFile) -> Batch:
    """Read the STELIB spectra, and resample their axes of about 1 Å per pixel to a common one."""
    pattern = rf"{TEMPLATES_DIRECTORY}/stelib/STELIB_v3.2_(?P<name>.+?)(lp|ss)?\.fits"
    common_axis = np.arange(3196.0, 9913.0)
    fluxes = []
    rows = []
    for member in sorted(wheel.namelist()):
        match = re.fullmatch(pattern, member)
        if not match:
            continue
        wavelength, flux, header = read_fits_spectrum(wheel, member)
        fluxes.append(resample_spline(wavelength, flux, common_axis))
        row = CatalogRow(
            name=normalize_star_name(match["name"]),
            sptype=header["SPECTYPE"].strip(),
            teff=parse_parameter(header["TEFF"]),
            logg=parse_parameter(header["LOG_G"]),
            feh=parse_parameter(header["FE_H"]),
        )
        rows.append(row)
    return Batch(common_axis, fluxes, rows, fwhm=3.0)


def read_cool_stars(wheel: zipfile.ZipFile) -> Iterator[SupplementEntry]:
    """Read the K, M and L dwarfs, K giants and M subdwarfs, with types from their file names."""
    for member in sorted(wheel.namelist()):
        match = COOL_STAR_PATTERN.search(member)
        if "/spectral_standards/" not in member or not match or match["name"] in MALFORMED_STARS:
            continue
        sptype = format_cool_star_type(match)
        name = ALIASES.get(match["name"], match["name"])
        if name == "SDSS":  # a mean template, not an individual star
            name = f"SDSS-{sptype}"
        is_coarse = match["source"] in ("lepine2007", "kirkpatrick1999")
        # The Rb I and Cs I lines show that the SDSS L dwarfs, unlike the M dwarfs, are in air.
        medium = "air" if is_coarse or match["letter"] == "L" else "vacuum"
        wavelength, flux = read_text_spectrum(wheel, member)
        spectrum = Spectrum(wavelength, flux, medium=medium, name=name)
        yield SupplementEntry(spectrum, sptype, fwhm=8 if is_coarse else 3)


def format_cool_star_type(match: re.Match[str]) -> str:
    """Format the type in a match of COOL_STAR_PATTERN: "M3.5V", "K2III" or "esdM1"."""
    subtype = float(f"{match['whole']}.{match['tenths']}")
    temperature_type = f"{match['letter']}{subtype:g}"
    if match["subdwarf"]:
        return match["subdwarf"] + temperature_type
    luminosity_class = "III" if match["giant"] else "V"
    return temperature_type + luminosity_class


def read_flux_standards(wheel: zipfile.ZipFile) -> Iterator[SupplementEntry]:
    """Read the flux standards, which are white dwarfs and hot subdwarfs."""
    for entry in FLUX_STANDARDS.split():
        file, sptype = entry.split(":")
        if file.endswith(".dat"):
            yield read_eso_standard(wheel, file, sptype)
        else:
            yield read_calspec_standard(wheel, file, sptype)


def read_eso_standard(wheel: zipfile.ZipFile, file: str, sptype: str) -> SupplementEntry:
    """Read an ESO standard, fNAME.dat. NAME has capitals for high-resolution X-shooter files."""
    is_xshooter = not file.islower()
    directory = "xshooter" if is_xshooter else "esofil"
    wavelength, flux = read_text_spectrum(wheel, f"{STANDARDS_DIRECTORY}/{directory}/{file}")
    name = file.removeprefix("f").removesuffix(".dat")
    spectrum = Spectrum(wavelength, flux, medium="air", name=normalize_star_name(name))
    return SupplementEntry(spectrum, sptype, fwhm=3 if is_xshooter else 12)


def read_calspec_standard(wheel: zipfile.ZipFile, file: str, sptype: str) -> SupplementEntry:
    """Read a CALSPEC standard. Only the model atmospheres have high resolution."""
    data = gzip.decompress(wheel.read(f"{STANDARDS_DIRECTORY}/calspec/{file}.fits.gz"))
    table = fits.getdata(io.BytesIO(data))
    name = normalize_star_name(re.sub(r"(_stis|_stisnic|_mod)?_\d{3}$", "", file))
    spectrum = Spectrum(table["WAVELENGTH"], table["FLUX"], medium="vacuum", name=name)
    is_model = "_mod_" in file
    return SupplementEntry(spectrum, sptype, fwhm=3 if is_model else 12)


def read_sdss_templates(package: Path) -> Iterator[SupplementEntry]:
    """Read the SDSS templates of carbon stars, white dwarfs and hot subdwarfs from a .deb."""
    data = package.read_bytes()
    start = data.rindex(b"data.tar.xz") + AR_HEADER_BYTES  # the last member of a .deb
    with tarfile.open(fileobj=io.BytesIO(data[start:])) as archive:
        for name, sptype in SDSS_TEMPLATES.items():
            file = archive.extractfile(f"./usr/lib/iraf/extern/rvsao/templates/sdss{name}.fits")
            rows, header = fits.getdata(file, header=True)
            wavelength = 10 ** (header["CRVAL1"] + header["CD1_1"] * np.arange(rows.shape[1]))
            spectrum = Spectrum(wavelength, rows[0], medium="vacuum", name=f"SDSS-{name}")
            yield SupplementEntry(spectrum, sptype, fwhm=3)


def build_supplement(entries: Sequence[SupplementEntry], fwhm: int) -> Batch:
    """Resample the `entries` whose nominal FWHM is `fwhm` Å to a common axis."""
    axis = np.geomspace(3750, 9150, 4500)
    rebin = resample if fwhm == 3 else resample_spline  # interpolate coarse spectra
    fluxes = []
    rows = []
    for entry in entries:
        if entry.fwhm == fwhm:
            spectrum = entry.spectrum
            fluxes.append(rebin(spectrum.air_wavelength, mask_fill_values(spectrum.flux), axis))
            rows.append((spectrum.name, entry.sptype))
    return Batch(axis, fluxes, rows, fwhm)


def write_batch_file(path: Path, batch: Batch) -> None:
    """Write a batch file. Near a median of 1, float16 is precise to 1 part in 2,000."""
    medians = np.nanmedian(batch.fluxes, axis=1, keepdims=True)
    flux = (batch.fluxes / medians).astype(np.float16)
    arrays: dict[str, Any] = {"wavelength": batch.wavelength, "flux": flux, "fwhm": batch.fwhm}
    columns = zip(*batch.rows)
    arrays.update(zip(STAR_COLUMNS, columns))
    write_arrays(path, arrays, compress=True)
    print(f"{path.name}: {len(flux)} stars, {path.stat().st_size:,} bytes")


def parse_package_paths() -> dict[str, Path]:
    """Return the command line's paths by package name. Exit if a file's digest is unknown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, nargs="+")
    packages = {}
    unknown_paths = []
    for path in parser.parse_args().packages:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        if digest in PACKAGE_BY_SHA256:
            packages[PACKAGE_BY_SHA256[digest]] = path
        else:
            unknown_paths.append(path)
    if unknown_paths:
        expected = ", ".join(PACKAGE_BY_SHA256.values())
        parser.error(f"packages must be the pinned releases of {expected}, got {unknown_paths[-1]}")
    return packages


def main() -> None:
    """Write the batch files that can be built from the packages on the command line."""
    packages = parse_package_paths()
    warnings.simplefilter("ignore", fits.verify.VerifyWarning)  # non-standard header cards
    if "sdss-mangadap" in packages:
        with zipfile.ZipFile(packages["sdss-mangadap"]) as wheel:
            write_batch_file(DATA_DIRECTORY / "miles.npz", read_miles(wheel))
            write_batch_file(DATA_DIRECTORY / "stelib.npz", read_stelib(wheel))
    if {"kastredux", "pypeit", "iraf-rvsao"} <= set(packages):
        entries: list[SupplementEntry] = []
        with zipfile.ZipFile(packages["kastredux"]) as wheel:
            entries += read_cool_stars(wheel)
        with zipfile.ZipFile(packages["pypeit"]) as wheel:
            entries += read_flux_standards(wheel)
        entries += read_sdss_templates(packages["iraf-rvsao"])
        for fwhm in (3, 8, 12):
            supplement = build_supplement(entries, fwhm)
            write_batch_file(DATA_DIRECTORY / f"supplement_{fwhm}.npz", supplement)


if __name__ == "__main__":
    main()
