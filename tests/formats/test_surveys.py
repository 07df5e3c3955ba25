"""Survey-specific conventions. test_round_trip.py reads a basic file of each survey."""

import gzip

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.io.votable import tree
from astropy.table import Table
from formats import writers
from formats.writers import DESI_AXIS, LINEAR_AXIS, LOG_AXIS, make_binary_table, write_hdus
from numpy.testing import assert_allclose

from minispec import InputError, read_spectra, read_spectrum
from minispec.formats.provenance import read_position

RVS_GRID = np.linspace(846, 870, 2401)
XP_GRID = np.linspace(336, 1020, 343)
SOURCE_IDS = [5853498713190525697, 4472832130942575873]  # a float would round them


@pytest.fixture
def path(tmp_path):
    return tmp_path / "star"


def test_desi_tile_compressed_mask_is_applied(path):
    mask = np.zeros((2, len(DESI_AXIS)), "i4")
    mask[1, 10] = 1
    writers.write_desi(path, DESI_AXIS, np.outer([1, 2], 2 + np.sin(DESI_AXIS)), mask)
    with fits.open(path, memmap=False) as hdus:
        for name in ("B_MASK", "R_MASK", "Z_MASK"):
            hdus[name] = fits.CompImageHDU(hdus[name].data, name=name)
        hdus.writeto(path.with_name("compressed"))
    spectra = read_spectra(path.with_name("compressed"))
    assert [np.flatnonzero(np.isnan(spectrum.flux)).tolist() for spectrum in spectra] == [[], [10]]


def test_sdss_v_masks_by_inverse_variance_only(path):
    pixel = np.arange(len(LOG_AXIS))
    columns = {"wavelength": LOG_AXIS, "flux": 2 + np.sin(LOG_AXIS), "ivar": 1.0 * (pixel != 3)}
    flags = np.where(pixel % 7 == 0, 1 << 24 | 1 << 18, 0)
    write_hdus(path, make_binary_table(columns | {"pixel_flags": flags}, True, INSTRMNT="BOSS"))
    assert np.flatnonzero(np.isnan(read_spectrum(path).flux)).tolist() == [3]


def test_lamost_axis_falls_back_to_the_coeff_cards(path):
    writers.write_lamost_dr8(path, LOG_AXIS, 2 + np.sin(LOG_AXIS), third_row=np.sin(LOG_AXIS))
    assert_allclose(read_spectrum(path).wavelength, LOG_AXIS)


def test_aaomega_yields_target_fibers_with_names_and_coordinates(path):
    flux = 2 + np.sin(LINEAR_AXIS)
    writers.write_aaomega(path, LINEAR_AXIS, flux, types="UPSPN")
    spectra = read_spectra(path)
    assert [spectrum.name for spectrum in spectra] == ["star1", "star3"]
    assert_allclose([spectrum.flux for spectrum in spectra], [flux, 3 * flux])
    assert_allclose(spectra[1].error, 3 * writers.compute_flux_error(flux))
    assert_allclose(read_position(spectra[1].header), np.degrees([1.5, -0.75]))


def test_6df_gives_each_visit_with_its_position(path):
    flux = 2 + np.sin(LINEAR_AXIS)
    writers.write_6df_combined(path, LINEAR_AXIS, flux)
    with fits.open(path, "append") as hdus:
        hdus.extend([fits.ImageHDU(hdu.data, hdu.header) for hdu in hdus[5:]])
    spectra = read_spectra(path)
    assert_allclose([spectrum.flux for spectrum in spectra], [flux, flux])
    assert [read_position(spectrum.header) for spectrum in spectra] == [(150, -30)] * 2


def test_mastar_rows_are_in_vacuum_with_names_and_positions(path):
    columns = {"MANGAID": ["7-1", "7-2"], "OBJRA": [10.5, 11.5], "OBJDEC": [-3.0, -4.0]}
    arrays = {"WAVE": [LOG_AXIS] * 2, "FLUX": [2 + np.sin(LOG_AXIS)] * 2}
    write_hdus(path, make_binary_table(columns | arrays))
    assert [
        (spectrum.name, spectrum.medium, read_position(spectrum.header))
        for spectrum in read_spectra(path)
    ] == [("7-1", "vacuum", (10.5, -3)), ("7-2", "vacuum", (11.5, -4))]


def make_gaia_flux(grid, source):
    """Return a flux with NaN at the first pixel, as is common at the ends of RVS spectra."""
    flux = np.round(1 + source + 0.1 * np.sin(grid), 4)
    flux[0] = np.nan
    return flux


def make_source_rows(grid):
    """Return the columns of the RAW structure."""
    flux = [make_gaia_flux(grid, source) for source in range(2)]
    metadata = {
        "source_id": SOURCE_IDS,
        "solution_id": [7, 7],
        "ra": [10.5, 11.5],
        "dec": [-3.0, -4.0],
    }
    return metadata | {"flux": flux, "flux_error": np.full((2, len(grid)), 0.02)}


def make_pixel_rows(grid):
    """Return the columns of the COMBINED structure as a flat table."""
    rows = make_source_rows(grid)
    metadata = {key: np.repeat(rows[key], len(grid)) for key in list(rows)[:4]}
    values = {key: np.ravel(rows[key]) for key in ("flux", "flux_error")}
    return metadata | {"wavelength": np.tile(grid, 2)} | values


def format_csv(columns, brackets="()", missing_value="NaN", delimiter=","):
    def format_cell(value):
        if np.ndim(value):
            return f'"{brackets[0]}{", ".join(map(format_cell, value))}{brackets[1]}"'
        return str(value).replace("nan", missing_value)

    rows = [list(columns), *([*map(format_cell, row)] for row in zip(*columns.values()))]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def write_raw_ecsv(path, grid):
    """Write gzipped ECSV, as in the archive's bulk downloads."""
    header = "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n# -\n#   name: source_id\n"
    path.write_bytes(
        gzip.compress((header + format_csv(make_source_rows(grid), "[]", "null")).encode())
    )


def write_raw_fits(path, grid):
    """Write a FITS table with variable-length arrays."""
    rows = make_source_rows(grid)
    column_formats = ["K", "K", "D", "D", "PE()", "PE()"]
    columns = [
        fits.Column(key, format_name, array=rows[key])
        for key, format_name in zip(rows, column_formats)
    ]
    write_hdus(path, fits.BinTableHDU.from_columns(columns))


def write_extension_per_source(path, grid, has_pos_card=False):
    rows = make_source_rows(grid)
    hdus = []
    for n, source in enumerate(SOURCE_IDS):
        columns = {"wavelength": grid * units.nm, "flux": rows["flux"][n]}
        cards = {"SOURCEID": source, "RA": rows["ra"][n], "DEC": rows["dec"][n]}
        if has_pos_card:
            cards["POS"] = f"({cards.pop('RA')}, {cards.pop('DEC')})"
        hdus.append(make_binary_table(columns | {"flux_error": rows["flux_error"][n]}, **cards))
    write_hdus(path, *hdus)


def write_votable_per_source(path, grid):
    rows = make_source_rows(grid)
    document = tree.VOTableFile()
    document.resources.append(tree.Resource())
    for n, source in enumerate(SOURCE_IDS):
        columns = {"wavelength": grid * units.nm} | {k: rows[k][n] for k in ("flux", "flux_error")}
        table = tree.TableElement.from_table(document, Table(columns))
        position = [rows["ra"][n], rows["dec"][n]]
        pair = {"datatype": "double", "arraysize": "2", "ucd": "pos.eq"}
        table.params.append(tree.Param(document, name="source_id", datatype="long", value=source))
        table.params.append(tree.Param(document, name="location", value=position, **pair))
        document.resources[0].tables.append(table)
    document.to_xml(str(path))


GAIA_WRITERS = {
    "RAW CSV": lambda path, grid: path.write_text(format_csv(make_source_rows(grid))),
    "RAW ECSV": write_raw_ecsv,
    "RAW FITS": write_raw_fits,
    "CSV": lambda path, grid: path.write_text(format_csv(make_pixel_rows(grid), missing_value="")),
    "CSV from a spreadsheet": lambda path, grid: path.write_text(
        "My stars\n"
        + format_csv(make_pixel_rows(grid), missing_value="", delimiter=";").replace(".", ",")
    ),
    "CSV in another order": lambda path, grid: path.write_text(
        format_csv(dict(reversed(make_pixel_rows(grid).items())), delimiter="\t")
    ),
    "ECSV": lambda path, grid: Table(make_pixel_rows(grid)).write(path, format="ascii.ecsv"),
    "flat FITS": lambda path, grid: write_hdus(path, make_binary_table(make_pixel_rows(grid))),
    "FITS": write_extension_per_source,
    "INDIVIDUAL FITS": lambda path, grid: write_extension_per_source(path, grid, has_pos_card=True),
    "RAW VOTable": lambda path, grid: Table(make_source_rows(grid)).write(path, format="votable"),
    "INDIVIDUAL VOTable": write_votable_per_source,
}


@pytest.mark.parametrize("format_name", GAIA_WRITERS)
def test_gaia_rvs_is_read_in_every_format(format_name, path):
    GAIA_WRITERS[format_name](path, RVS_GRID)
    spectra = read_spectra(path)
    assert [spectrum.name for spectrum in spectra] == list(map(str, SOURCE_IDS))
    assert read_position(spectra[1].header) == (11.5, -4)
    for source, spectrum in enumerate(spectra):
        assert_allclose(spectrum.wavelength, 10 * RVS_GRID)
        assert_allclose(spectrum.flux, make_gaia_flux(RVS_GRID, source), rtol=1e-6)
        assert_allclose(spectrum.error, 0.02, rtol=1e-6)
        assert spectrum.medium == "vacuum"
        assert spectrum.fwhm == pytest.approx(8580 / 11500)


@pytest.mark.parametrize("rows", ["one source", "missing rows removed"])
def test_gaia_rvs_single_source_is_read(rows, path):
    if rows == "one source":
        columns = {key: values[:1] for key, values in make_source_rows(RVS_GRID).items()}
    else:
        columns = {
            key: values[1 : len(RVS_GRID)] for key, values in make_pixel_rows(RVS_GRID).items()
        }
    path.write_text(format_csv(columns))
    spectrum = read_spectrum(path)
    assert (spectrum.name, spectrum.medium) == (str(SOURCE_IDS[0]), "vacuum")
    assert_allclose(spectrum.flux[-2400:], make_gaia_flux(RVS_GRID, 0)[1:])


def test_gaia_column_names_on_another_grid_are_not_treated_as_gaia(path):
    grid = RVS_GRID[:-1] - 200
    writers.write_text_columns(path, grid, grid, grid, preamble="wavelength flux flux_error\n")
    assert (read_spectrum(path).medium, read_spectrum(path).fwhm) == ("air", None)


def test_rvs_pixel_count_alone_does_not_imply_the_rvs_grid(path):
    write_hdus(path, make_binary_table({"flux": RVS_GRID, "flux_error": RVS_GRID}))
    with pytest.raises(InputError, match="^has a flux column but no wavelengths among"):
        read_spectra(path)


@pytest.mark.parametrize("format_name", GAIA_WRITERS)
def test_gaia_xp_is_rejected_for_low_resolution(format_name, path):
    GAIA_WRITERS[format_name](path, XP_GRID)
    with pytest.raises(InputError, match="Gaia XP.* resolution is too low for minispec"):
        read_spectra(path)


def test_gaia_xp_coefficients_are_rejected_for_low_resolution(path):
    path.write_text('source_id,bp_coefficients\n6,"(1, 2)"\n')
    with pytest.raises(InputError, match="^contains Gaia XP coefficients, whose resolution is too"):
        read_spectra(path)


def test_truncated_gaia_table_is_rejected(path):
    path.write_text(format_csv(make_source_rows(RVS_GRID))[:-500])
    with pytest.raises(InputError, match="line 3 .* truncated"):
        read_spectra(path)
