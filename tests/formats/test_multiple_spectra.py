"""Files that contain multiple spectra: arms, exposures, objects, apertures and orders."""

import numpy as np
import pytest
from astropy.io import fits
from formats import writers
from formats.writers import (
    LINEAR_AXIS,
    make_binary_table,
    write_hdus,
    write_image,
    write_linear_image,
)
from numpy.testing import assert_allclose

from minispec import InputError, read_spectra

WAVELENGTH = LINEAR_AXIS
FLUX = 2 + 0.1 * np.sin(LINEAR_AXIS)
BLUE = slice(1000, 1500)
RED = slice(3000, 3500)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "star.fits"


def make_table_hdu(name, segment=slice(None), scale=1, **cards):
    return make_binary_table(
        {"wave": WAVELENGTH[segment], "flux": scale * FLUX[segment]}, EXTNAME=name, **cards
    )


def read_summaries(path):
    """Return the name, the pixel count and the flux scale of each spectrum in `path`."""
    return [
        (spectrum.name, len(spectrum.flux), round(np.nanmean(spectrum.flux) / 2))
        for spectrum in read_spectra(path)
    ]


EXPOSURES = [
    make_table_hdu(f"{arm}-{84420140 + n}", segment, n)
    for arm, segment in zip("BR", (BLUE, RED))
    for n in (2, 3)
]


@pytest.mark.parametrize(
    ("hdus", "expected"),
    [
        (
            [*EXPOSURES, make_table_hdu("COADD_B", BLUE), make_table_hdu("COADD_R", RED)],
            [("", 1000, 1)],
        ),
        ([make_table_hdu("COADD"), *EXPOSURES], [("", 4150, 1)]),
        (
            [make_table_hdu("COADD"), make_table_hdu("COADD", scale=2)],
            [("0", 4150, 1), ("1", 4150, 2)],
        ),
        (EXPOSURES, [("B-84420142", 1000, 2), ("B-84420143", 1000, 3)]),
        (EXPOSURES[1:], [("B-84420143", 1000, 3), ("R-84420142", 500, 2)]),
        (
            [make_table_hdu("SPEC"), make_table_hdu("SPEC", scale=2)],
            [("0", 4150, 1), ("1", 4150, 2)],
        ),
        (
            [make_table_hdu("A", BLUE, OBJECT="Vega"), make_table_hdu("B", RED, 2, OBJECT="Deneb")],
            [("Vega", 500, 1), ("Deneb", 500, 2)],
        ),
        (
            [
                writers.make_pypeit_hdu(WAVELENGTH[BLUE], FLUX[BLUE], "SPAT01"),
                make_table_hdu("SPAT02", RED, 2),
            ],
            [("SPAT01", 500, 1), ("SPAT02", 500, 2)],
        ),
        ([make_table_hdu("STAR"), make_table_hdu("TELLURIC_CORR", scale=5)], [("", 4150, 1)]),
        (
            [
                make_table_hdu("SKY", scale=5),
                make_table_hdu("STAR"),
                make_table_hdu("LINES", slice(5)),
            ],
            [("", 4150, 1)],
        ),
        (
            [
                make_binary_table(
                    {
                        "OBJECT": ["Vega", "Deneb"],
                        "wave": [WAVELENGTH, WAVELENGTH],
                        "flux": [FLUX, 2 * FLUX],
                    }
                )
            ],
            [("Vega", 4150, 1), ("Deneb", 4150, 2)],
        ),
        (
            [
                make_binary_table(
                    {"wave": [WAVELENGTH[BLUE], WAVELENGTH[RED]], "flux": [FLUX[BLUE], FLUX[RED]]}
                )
            ],
            [("", 1000, 1)],
        ),
    ],
)
def test_tables_are_grouped_by_object_and_exposure(hdus, expected, path):
    write_hdus(path, *hdus)
    assert read_summaries(path) == expected


def test_red_arm_is_scaled_to_the_blue_arm(path):
    write_hdus(path, make_table_hdu("B", slice(2200)), make_table_hdu("R", slice(2000, None), 5))
    [spectrum] = read_spectra(path)
    assert_allclose([spectrum.wavelength, spectrum.flux], [WAVELENGTH, FLUX])


@pytest.mark.parametrize("second_version", [1, 2])
def test_each_sci_extension_is_a_separate_spectrum(second_version, path):
    axis = fits.Header({"CRVAL1": WAVELENGTH[0], "CDELT1": 0.9})
    arrays = [
        ("SCI", FLUX, 1),
        ("VAR", FLUX**2, 1),
        ("SCI", 2 * FLUX, second_version),
        ("VAR", 4 * FLUX**2, second_version),
    ]
    write_hdus(path, *(fits.ImageHDU(data, axis, name, ver=ver) for name, data, ver in arrays))
    assert_allclose(
        [[spectrum.flux, spectrum.error] for spectrum in read_spectra(path)],
        [[FLUX, FLUX], [2 * FLUX, 2 * FLUX]],
    )


def test_unnamed_extension_on_the_same_axis_is_not_a_second_spectrum(path):
    write_linear_image(path, WAVELENGTH, FLUX, fits.ImageHDU(FLUX / 50))
    assert read_summaries(path) == [("", 4150, 1)]


def test_desi_exposures_of_one_target_remain_separate(path):
    writers.write_desi(
        path, writers.DESI_AXIS, np.outer([2, 4, 6], np.ones(len(writers.DESI_AXIS)))
    )
    with fits.open(path, "update") as hdus:
        hdus["FIBERMAP"].data["TARGETID"] = [7, 8, 7]
    assert sorted(read_summaries(path), key=lambda row: row[2]) == read_summaries(path)
    assert read_summaries(path) == [("7", 4670, 1), ("8", 4670, 2), ("7", 4670, 3)]


def test_iraf_apertures_have_names_and_sigma_band_errors(path):
    bands = {f"BANDID{n}": name for n, name in enumerate(["spectrum", "background", "sigma"], 1)}
    cube = np.array([1, 9, 0.01])[:, None, None] * [FLUX, 2 * FLUX]
    write_linear_image(
        path, WAVELENGTH, cube, APNUM1="1 1", APNUM2="2 2", APID1="Vega", APID2="Deneb", **bands
    )
    assert read_summaries(path) == [("Vega", 4150, 1), ("Deneb", 4150, 2)]
    assert_allclose(read_spectra(path)[1].error, 0.02 * FLUX)


def write_multispec_apertures(path, flux, starts, step, valid_pixel_count=1000, **cards):
    solutions = (
        f"{n} 1 0 {start} {step} {valid_pixel_count} 0. 1 9" for n, start in enumerate(starts, 1)
    )
    cards |= writers.make_wat2_cards(*solutions)
    write_image(path, flux, CTYPE1="MULTISPE", **cards)


def test_iraf_apertures_keep_their_own_axes(path):
    starts = [3800, 4600, 3900, 5900, 4200]
    write_multispec_apertures(path, np.ones((5, 1000)), starts, 2, valid_pixel_count=900)
    assert [(spectrum.wavelength[0], len(spectrum.flux)) for spectrum in read_spectra(path)] == [
        (start, 900) for start in starts
    ]


def test_multispec_image_section_uses_the_axis_of_its_line(path):
    write_multispec_apertures(path, np.ones(1000), [3800, 4600, 3900], 2, WAXMAP01="1 0 0 1")
    assert read_spectra(path)[0].wavelength[0] == 4600


def test_iraf_echelle_orders_are_rejected(path):
    write_multispec_apertures(path, np.ones((12, 1000)), 4000 + 80 * np.arange(12), 0.1)
    with pytest.raises(InputError, match="^holds unmerged echelle orders"):
        read_spectra(path)
