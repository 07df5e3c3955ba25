"""Writers of a spectrum in the file format of each supported survey, pipeline and program.

Every writer takes (path, wavelength, flux). FORMATS pairs it with its axis and medium.
"""

import gzip

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.table import Table
from numpy.polynomial import Chebyshev, Legendre

from minispec.spectra.spectrum import vacuum_to_air

LINEAR_AXIS = 3650 + 0.9 * np.arange(4150)
LOG_AXIS = 10 ** (3.5630 + 1e-4 * np.arange(3050))
NONUNIFORM_AXIS = 3650 + 0.6 * np.arange(4150) + 7e-5 * np.arange(4150) ** 2
DESI_AXIS = 3650 + 0.8 * np.arange(4670)
LOG_AXIS_CARDS = {"CRVAL1": 3.5630, "CD1_1": 1e-4, "CRPIX1": 1, "DC-FLAG": 1, "CTYPE1": "LINEAR"}


def write_hdus(path, *hdus, **cards):
    """Write `hdus` as extensions of an empty primary HDU that has `cards`."""
    fits.HDUList([fits.PrimaryHDU(header=fits.Header(cards)), *hdus]).writeto(path)


def write_image(path, data, *extensions, **cards):
    primary = fits.PrimaryHDU(np.asarray(data))
    primary.header.update({key: value for key, value in cards.items() if value is not None})
    fits.HDUList([primary, *extensions]).writeto(path)


def write_linear_image(path, wavelength, flux, *extensions, unit=1.0, **cards):
    axis = {
        "CRVAL1": wavelength[0] / unit,
        "CDELT1": (wavelength[1] - wavelength[0]) / unit,
        "CRPIX1": 1,
    }
    write_image(path, flux, *extensions, **(axis | cards))


def make_binary_table(columns, one_row=False, **cards):
    if one_row:
        columns = {name: [values] for name, values in columns.items()}
    hdu = fits.table_to_hdu(Table(columns))
    hdu.header.update(cards)
    return hdu


def write_text_columns(path, *columns, preamble="", sep=" ", decimal=".", end="\n"):
    rows = [sep.join(f"{x:.9g}".replace(".", decimal) for x in row) for row in zip(*columns)]
    path.write_bytes((preamble + "\n".join(rows) + "\n").replace("\n", end).encode())


def compute_flux_error(flux):
    return np.full(len(flux), np.nanmedian(flux) / 200)


def write_sdss_spec(path, wavelength, flux, **columns):
    base_columns = {
        "flux": flux,
        "loglam": np.log10(wavelength),
        "ivar": compute_flux_error(flux) ** -2,
    }
    columns = {key: values.astype("f4") for key, values in base_columns.items()} | columns
    write_hdus(
        path, make_binary_table(columns), TELESCOP="SDSS 2.5-M", PLATEID=266, MJD=51602, FIBERID=3
    )


def write_sdss_spspec(path, wavelength, flux):
    rows = np.float32(
        [flux, flux - flux.mean(), compute_flux_error(flux), np.full(len(flux), 0x10)]
    )
    write_image(path, rows, **LOG_AXIS_CARDS, VACUUM=True, ARRAY3="ERROR")


def write_lamost_image(path, wavelength, flux):
    rows = np.float32([flux, compute_flux_error(flux) ** -2, wavelength, 0 * flux, 0 * flux + 1])
    write_image(path, rows, **LOG_AXIS_CARDS, TELESCOP="LAMOST")


def write_lamost_table(path, wavelength, flux):
    columns = {
        "FLUX": flux,
        "IVAR": compute_flux_error(flux) ** -2,
        "WAVELENGTH": wavelength,
        "ANDMASK": 0 * flux,
    }
    write_hdus(
        path, make_binary_table(columns | {"ORMASK": np.arange(len(flux)) % 2}, one_row=True)
    )


def write_desi(path, wavelength, flux, mask=None):
    flux = np.atleast_2d(flux)
    mask = np.zeros(flux.shape, "u4") if mask is None else mask
    rows = np.arange(len(flux))
    targets = {"TARGETID": 39627 + rows, "TARGET_RA": 10.0 + rows, "TARGET_DEC": -5.0 + rows}
    hdus = [
        make_binary_table(
            targets | {"LAMBDA_REF": 5400.0 + rows, "FLUX_G": rows}, EXTNAME="FIBERMAP"
        )
    ]
    profile = np.exp(-0.5 * np.arange(-5, 6) ** 2)[None, :, None]  # σ is one pixel
    for arm, segment in zip("BRZ", (slice(0, 2700), slice(2600, 4500), slice(4400, None))):
        arrays = {
            "WAVELENGTH": wavelength[segment],
            "FLUX": flux[:, segment],
            "MASK": mask[:, segment],
        }
        arrays["IVAR"] = np.ones_like(flux[:, segment]) * compute_flux_error(flux[0])[0] ** -2
        arrays["RESOLUTION"] = profile * np.ones_like(flux[:, None, segment])
        hdus += [fits.ImageHDU(data, name=f"{arm}_{key}") for key, data in arrays.items()]
    write_hdus(path, *hdus)


def write_eso_phase3(path, wavelength, flux, ucd="em.wl;obs.atmos", **cards):
    columns = {
        "WAVE": wavelength / 10,
        "FLUX_REDUCED": flux[::-1],
        "FLUX": flux,
        "ERR": compute_flux_error(flux),
    }
    write_hdus(path, make_binary_table(columns, one_row=True, TUNIT1="nm", TUCD1=ucd), **cards)


def write_xshooter(path, wavelength, flux, quality=0):
    errors = fits.ImageHDU(compute_flux_error(flux), name="ERRS")
    flags = fits.ImageHDU(np.zeros(len(flux), "i4") + quality, name="QUAL")
    write_linear_image(
        path, wavelength, flux, errors, flags, unit=10, CUNIT1="nm", CTYPE1="LINEAR", EXTNAME="FLUX"
    )


def write_calspec(path, wavelength, flux):
    columns = {
        "WAVELENGTH": wavelength,
        "FLUX": flux,
        "SYSERROR": flux,
        "STATERROR": compute_flux_error(flux),
    }
    write_hdus(
        path,
        make_binary_table(columns | {"DATAQUAL": np.ones(len(flux), "i2")}, TUNIT1="ANGSTROMS"),
    )


def write_multispec(path, wavelength, flux, kind=0):
    start = wavelength[0]
    step = wavelength[1] - wavelength[0]
    solution = f'wtype=multispec spec1 = "1 1 {kind} {start:.20f} {step:.20f} {len(flux)} 0. 1 9"'
    write_image(
        path, flux, CTYPE1="MULTISPE", CDELT1=1, WAT2_001=solution[:68], WAT2_002=solution[68:]
    )


def make_wat2_cards(*solutions):
    """Return the WAT2 cards for one IRAF wavelength solution per aperture."""
    specs = (f'spec{n} = "{solution}"' for n, solution in enumerate(solutions, 1))
    value = "wtype=multispec " + " ".join(specs)
    return {f"WAT2_{i // 68 + 1:03}": value[i : i + 68] for i in range(0, len(value), 68)}


def make_iraf_polynomial_writer(kind, polynomial_class):
    def write_file(path, wavelength, flux):
        pixel = np.arange(1, len(wavelength) + 1)
        coefficients = " ".join(map(str, polynomial_class.fit(pixel, wavelength, 3).coef))
        function = f"1. 0. {kind} 4 1. {len(wavelength)}. {coefficients}"
        step = np.diff(wavelength).mean()
        solution = f"1 1 2 {wavelength[0]} {step} {len(wavelength)} 0. 10. 20. {function}"
        write_image(path, flux, CTYPE1="MULTISPE", **make_wat2_cards(solution))

    return write_file


def make_compressed_hdu(data, name=None, **cards):
    """Return a losslessly tile-compressed HDU: GZIP without quantization."""
    options = {"compression_type": "GZIP_2", "quantize_level": 0}
    return fits.CompImageHDU(data, fits.Header(cards), name, **options)


def write_tile_compressed(path, wavelength, flux):
    write_hdus(
        path,
        make_compressed_hdu(
            flux, CRVAL1=wavelength[0], CDELT1=wavelength[1] - wavelength[0], CRPIX1=1
        ),
    )


def write_lamost_dr8(path, wavelength, flux, third_row=None):
    """Write a LAMOST image in which many cards, including CRPIX1, are -9999."""
    rows = np.float32(
        [
            flux,
            compute_flux_error(flux) ** -2,
            wavelength if third_row is None else third_row,
            0 * flux,
            0 * flux,
        ]
    )
    missing_cards = {"CRPIX1": -9999, "CTYPE1": "-9999", "DC-FLAG": "", "WFITTYPE": "-9999"}
    axis = {"COEFF0": np.log10(wavelength[0]), "COEFF1": 1e-4}
    write_image(path, rows, **(LOG_AXIS_CARDS | missing_cards | axis), TELESCOP="LAMOST")


def write_6df(path, wavelength, flux):
    write_linear_image(
        path,
        wavelength,
        [flux, compute_flux_error(flux) ** 2, flux[::-1]],
        OBSRA=150.0,
        OBSDEC=-30.0,
    )


def write_6df_combined(path, wavelength, flux):
    """Write images of the field, each arm, and the spliced arms with a row of wavelengths."""
    hdus = [fits.ImageHDU(np.ones((9, 9)), name=f"PICTURE {n}") for n in range(4)]
    for name, segment in (("V", slice(2000)), ("R", slice(1900, None)), ("VR", slice(None))):
        rows = np.array([flux, compute_flux_error(flux) ** 2, flux[::-1], wavelength])[
            : 4 if name == "VR" else 3, segment
        ]
        cards = {"CRVAL1": wavelength[segment][0], "CDELT1": 0.9, "OBSRA": 150.0, "OBSDEC": -30.0}
        hdus.append(fits.ImageHDU(rows, fits.Header(cards), f"SPECTRUM {name}"))
    write_image(path, np.ones((9, 9)), *hdus)


def write_aaomega(path, wavelength, flux, types="SPU"):
    """Write one fiber per type. Fiber n has n times `flux`, at (n / 2, -n / 4) radians."""
    n = np.arange(len(types))
    fibers = {"NAME": [f"star{i}" for i in n], "RA": n / 2, "DEC": -n / 4, "TYPE": list(types)}
    extensions = (
        fits.ImageHDU(np.outer(n, compute_flux_error(flux)) ** 2, name="VARIANCE"),
        make_binary_table(fibers, EXTNAME="FIBRES"),
        fits.ImageHDU(flux[::-1], name="SKY"),
        fits.ImageHDU(np.outer(n, flux + 1), name="RWSS"),
    )
    write_linear_image(
        path, wavelength, np.outer(n, flux), *extensions, OBJECT="field 7", INSTRUME="AAOMEGA-2dF"
    )


def write_harps(path, wavelength, flux):
    columns = {
        "WAVE": wavelength,
        "FLUX": flux,
        "ERR": compute_flux_error(flux),
        "WAVE_AIR": vacuum_to_air(wavelength),
    }
    ucds = {"TUCD1": "em.wl;meta.main", "TUCD4": "em.wl;obs.atmos"}
    write_hdus(path, make_binary_table(columns, one_row=True, **ucds), INSTRUME="HARPS")


def write_text_with_footer(path, wavelength, flux):
    write_text_columns(path, wavelength, flux)
    path.write_text(path.read_text() + "End of the spectrum\n" * 30)


def write_text_with_string_column(path, wavelength, flux):
    rows = (f"{x:.9g},{y:.9g},observed\n" for x, y in zip(wavelength, flux))
    path.write_text("wavelength,flux,origin\n" + "".join(rows))


def write_two_arms(path, wavelength, flux):
    segments = {"RED": slice(1900, None), "BLUE": slice(2000)}
    write_hdus(
        path,
        *(
            make_binary_table(
                {"LAMBDA": wavelength[segment], "SPEC": flux[segment]}, True, EXTNAME=name
            )
            for name, segment in segments.items()
        ),
    )


def make_pypeit_hdu(wavelength, flux, name="SPAT0070-SLIT0175-DET01", is_good=True):
    """Return a spec1d HDU with two extractions, each in counts and flux-calibrated."""
    columns = {}
    for extraction, values in (("BOX", flux[::-1]), ("OPT", flux)):
        columns |= {
            f"{extraction}_WAVE": wavelength,
            f"{extraction}_COUNTS": 9 * values,
            f"{extraction}_FLAM": values,
        }
        columns |= {
            f"{extraction}_COUNTS_SIG": 9 * compute_flux_error(flux),
            f"{extraction}_FLAM_SIG": compute_flux_error(flux),
        }
        columns |= {
            f"{extraction}_MASK": np.ones(len(flux), bool) & is_good,
            f"{extraction}_COUNTS_SKY": flux + 1,
        }
    return make_binary_table(columns, EXTNAME=name)


def write_pypeit_coadd(path, wavelength, flux, is_good=True):
    columns = {
        "wave": wavelength,
        "flux": flux,
        "ivar": compute_flux_error(flux) ** -2,
        "mask": np.ones(len(flux), int) * is_good,
    }
    write_hdus(path, make_binary_table(columns), PYP_SPEC="shane_kast_blue")


def write_espresso(path, wavelength, flux):
    columns = {
        "wavelength": wavelength,
        "wavelength_air": vacuum_to_air(wavelength),
        "flux": flux,
        "error": compute_flux_error(flux),
    }
    write_hdus(path, make_binary_table(columns | {"quality": np.zeros(len(flux), "i4")}))


def write_sdss_v(path, wavelength, flux, visit=False):
    """Write an mwmStar or mwmVisit file: BOSS, an empty extension and an infrared spectrum."""
    columns = {
        "flux": flux,
        "ivar": compute_flux_error(flux) ** -2,
        "pixel_flags": np.full(len(flux), 0x10),
    }
    axis = {"CTYPE": "LOG-LINEAR", "CRVAL": np.log10(wavelength[0]), "CDELT": 1e-4}
    boss = make_binary_table(
        columns | ({} if visit else {"wavelength": wavelength}), True, EXTNAME="BOSS/APO", **axis
    )
    apogee = make_binary_table(
        columns | {"wavelength": wavelength + 11500}, True, EXTNAME="APOGEE/APO"
    )
    write_hdus(path, boss, fits.BinTableHDU(name="BOSS/LCO"), apogee, SDSS_ID=42)


def write_lookup_table(path, wavelength, flux):
    axis = make_binary_table(
        {"COORDS": wavelength[:, None]}, True, EXTNAME="WCS-TAB", TUNIT1="Angstrom"
    )
    cards = {"CTYPE1": "AWAV-TAB", "CUNIT1": "Angstrom", "PS1_0": "WCS-TAB", "PS1_1": "COORDS"}
    write_image(path, flux, axis, **cards)


def write_malformed_cards(path, wavelength, flux):
    write_linear_image(path, wavelength, flux, DATE="x", OBJECT="y")
    data = path.read_bytes().replace(b"DATE    = 'x       '", b"date obs= 12/3/99 \xe9 ")
    path.write_bytes(data.replace(b"OBJECT  = 'y       '", b"OBJECT  = HD 10307  "))


def make_gzip_writer(writer):
    def write_file(path, wavelength, flux):
        writer(path, wavelength, flux)
        path.write_bytes(gzip.compress(path.read_bytes()))

    return write_file


def write_ecsv(path, wavelength, flux):
    Table({"flux": flux, "wavelength": wavelength / 10 * units.nm}).write(path, format="ascii.ecsv")


def make_image_writer(**cards):
    return lambda path, wavelength, flux: write_linear_image(path, wavelength, flux, **cards)


def make_text_writer(**options):
    return lambda path, wavelength, flux: write_text_columns(path, wavelength, flux, **options)


def make_bad_pixel_writer(value):
    return lambda path, wavelength, flux: write_linear_image(
        path, wavelength, np.where(np.arange(len(flux)) % 400 == 7, value, flux)
    )


LINEAR_WRITERS = {
    "clean": write_linear_image,
    "CD1_1 with a dummy CDELT1": make_image_writer(CD1_1=0.9, CDELT1=1),
    "PC1_1": make_image_writer(PC1_1=0.9, CDELT1=1),
    "CRPIX1 of 101": make_image_writer(CRPIX1=101, CRVAL1=3740.0),
    "negative CRPIX1": make_image_writer(CRPIX1=-99, CRVAL1=3560.0),
    "no CRPIX1": make_image_writer(CRPIX1=None),
    "default CRPIX1": make_image_writer(CTYPE1="AWAV", CRPIX1=None, CRVAL1=3649.1),
    "default CDELT1": make_image_writer(CTYPE1="AWAV", CDELT1=None, PC1_1=0.9),
    "10**(-9) m": make_image_writer(unit=10, CUNIT1="10**(-9) m"),
    "10^-7 m": make_image_writer(unit=1e3, CUNIT1="10^-7 m"),
    "1e-10m": make_image_writer(CUNIT1="1e-10m"),
    "air on an SDSS telescope": make_image_writer(CTYPE1="AWAV", TELESCOP="SDSS 2.5-M"),
    "celestial WCS in the primary header": lambda path, wavelength, flux: write_hdus(
        path,
        fits.ImageHDU(
            flux, fits.Header({"CRVAL1": wavelength[0], "CDELT1": 0.9, "CRPIX1": 1}), name="FLUX"
        ),
        **{"CTYPE1": "RA---TAN", "CUNIT1": "deg", "CRVAL1": 83.2, "CD1_1": 5e-5},
    ),
    "column section of a frame": lambda path, wavelength, flux: write_image(
        path,
        flux,
        WAXMAP01="0 19 1 0",
        CRVAL1=19.5,
        CD1_1=1.01,
        CRVAL2=wavelength[0],
        CD2_2=0.9,
        CRPIX2=1,
    ),
    "iSpec": lambda path, wavelength, flux: write_hdus(
        path,
        make_binary_table(
            {"waveobs": wavelength / 10, "flux": flux, "err": compute_flux_error(flux)}
        ),
    ),
    "two arms": write_two_arms,
    "tile-compressed": write_tile_compressed,
    "6dF": write_6df,
    "6dF combined": write_6df_combined,
    "AAOmega": write_aaomega,
    "a footer": write_text_with_footer,
    "string column": write_text_with_string_column,
    "flux with a suffix": lambda path, wavelength, flux: write_text_columns(
        path,
        wavelength,
        flux,
        flux[::-1],
        sep=",",
        preamble="wavelength,flux_telluric_corrected,standard\n",
    ),
    "quoted numbers": make_image_writer(CRVAL1="3650.0", CDELT1="0,9"),
    "1 x N": lambda path, wavelength, flux: write_linear_image(
        path, wavelength, flux[None], CRVAL2=1, CDELT2=1, CTYPE2="LINEAR"
    ),
    "N x 1": lambda path, wavelength, flux: write_image(
        path, flux[:, None], CRVAL1=1, CRVAL2=wavelength[0], CDELT2=0.9
    ),
    "IRAF bands": lambda path, wavelength, flux: write_linear_image(
        path, wavelength, [[flux], [0 * flux]], BANDID1="spectrum", BANDID2="sky"
    ),
    "IRAF multispec": write_multispec,
    "nanometers": make_image_writer(unit=10, CUNIT1="nanometers"),
    "um": make_image_writer(unit=1e4, CUNIT1="um"),
    "m": make_image_writer(unit=1e10, CUNIT1="m", CTYPE1="AWAV"),
    "0.1 nm": make_image_writer(CUNIT1="0.1 nm"),
    "unstated nm": make_image_writer(unit=10),
    "ANGSTROMS": make_image_writer(CUNIT1="ANGSTROMS"),
    "unit in CTYPE1": make_image_writer(CTYPE1="WAVELENGTH [Ang]"),
    "invalid BUNIT": make_image_writer(BUNIT="1.0E-17 erg/cm/s/Ang ??"),
    "BeSS": make_image_writer(CTYPE1="Wavelength", CUNIT1="Angstrom", OBJNAME="Vega", BSS_VHEL=0),
    "malformed cards": write_malformed_cards,
    "descending image": lambda path, wavelength, flux: write_linear_image(
        path, wavelength[::-1], flux[::-1]
    ),
    "image in an extension": lambda path, wavelength, flux: write_hdus(
        path, fits.ImageHDU(flux), CRVAL1=wavelength[0], CDELT1=0.9
    ),
    "wavelength row": lambda path, wavelength, flux: write_image(path, [wavelength, flux]),
    "wavelength extension": lambda path, wavelength, flux: write_image(
        path, flux, fits.ImageHDU(wavelength, name="WAVE")
    ),
    "gzip": make_gzip_writer(write_linear_image),
    "Phase 3": write_eso_phase3,
    "X-shooter": write_xshooter,
    "upper-case table": lambda path, wavelength, flux: write_hdus(
        path, make_binary_table({"FLUX": flux, "WAVELENGTH": wavelength})
    ),
    "lower-case table": lambda path, wavelength, flux: write_hdus(
        path, make_binary_table({"wave": wavelength / 1e4, "flux": flux}, TUNIT1="um")
    ),
    "ASCII table": lambda path, wavelength, flux: write_hdus(
        path, fits.TableHDU.from_columns(np.rec.fromarrays([wavelength, flux], names="wave,flux"))
    ),
    "ECSV": write_ecsv,
    "spaces": make_text_writer(sep="   "),
    "tabs": make_text_writer(sep="\t", preamble="lambda\tcounts\n"),
    "commas": make_text_writer(sep=","),
    "commas and spaces": make_text_writer(sep=", ", preamble="# wavelength flux\n"),
    "semicolons": make_text_writer(sep=";", decimal=",", preamble="Wellenlänge;Intensität\n"),
    "decimal commas": make_text_writer(decimal=","),
    "BOM and CRLF": make_text_writer(sep=",", preamble="\ufeffWavelength (Å),Flux\n", end="\r\n"),
    "titles": make_text_writer(preamble="HD 10307, 12 3 2024\n\n# Flux calibrated\n\n"),
    "gzipped text": make_gzip_writer(write_text_columns),
    "named in any order": lambda path, wavelength, flux: write_text_columns(
        path, compute_flux_error(flux), flux, wavelength / 10, preamble="err flux wave_nm\n"
    ),
    "three columns": lambda path, wavelength, flux: write_text_columns(
        path, wavelength, flux, compute_flux_error(flux)
    ),
    "descending text": lambda path, wavelength, flux: write_text_columns(
        path, wavelength[::-1], flux[::-1]
    ),
    "repeated": lambda path, wavelength, flux: write_text_columns(
        path, wavelength.repeat(2), flux.repeat(2)
    ),
}
# name: (writer, axis, medium). Reading these returns the flux that was written.
FORMATS = {name: (writer, LINEAR_AXIS, "air") for name, writer in LINEAR_WRITERS.items()} | {
    "nonuniform": (write_text_columns, NONUNIFORM_AXIS, "air"),
    "IRAF Chebyshev": (make_iraf_polynomial_writer(1, Chebyshev), NONUNIFORM_AXIS, "air"),
    "IRAF Legendre": (make_iraf_polynomial_writer(2, Legendre), NONUNIFORM_AXIS, "air"),
    "LAMOST DR8": (write_lamost_dr8, LOG_AXIS, "vacuum"),
    "HARPS": (write_harps, LINEAR_AXIS, "vacuum"),
    "AWAV-TAB": (write_lookup_table, NONUNIFORM_AXIS, "air"),
    "DC-FLAG": (
        lambda path, wavelength, flux: write_image(path, flux, **LOG_AXIS_CARDS),
        LOG_AXIS,
        "air",
    ),
    "WAVE-LOG": (
        lambda path, wavelength, flux: write_linear_image(
            path, wavelength, flux, CTYPE1="WAVE-LOG", CDELT1=wavelength[0] * np.log(10) / 1e4
        ),
        LOG_AXIS,
        "vacuum",
    ),
    "natural logarithms": (
        lambda path, wavelength, flux: write_linear_image(
            path, np.log(wavelength), flux, CTYPE1="AWAV-LOG"
        ),
        LOG_AXIS,
        "air",
    ),
    "SDSS spec": (write_sdss_spec, LOG_AXIS, "vacuum"),
    "SDSS spSpec": (write_sdss_spspec, LOG_AXIS, "vacuum"),
    "LAMOST image": (make_gzip_writer(write_lamost_image), LOG_AXIS, "vacuum"),
    "LAMOST table": (write_lamost_table, LOG_AXIS, "vacuum"),
    "DESI": (write_desi, DESI_AXIS, "vacuum"),
    "CALSPEC": (write_calspec, NONUNIFORM_AXIS, "vacuum"),
    "PypeIt spec1d": (
        lambda path, wavelength, flux: write_hdus(path, make_pypeit_hdu(wavelength, flux)),
        NONUNIFORM_AXIS,
        "vacuum",
    ),
    "PypeIt coadd": (write_pypeit_coadd, NONUNIFORM_AXIS, "vacuum"),
    "ESPRESSO": (write_espresso, LOG_AXIS, "vacuum"),
    "SDSS-V star": (write_sdss_v, LOG_AXIS, "vacuum"),
    "SDSS-V visit": (lambda *arguments: write_sdss_v(*arguments, visit=True), LOG_AXIS, "vacuum"),
    "linear in frequency": (
        lambda path, wavelength, flux: write_linear_image(
            path, wavelength, flux, CTYPE1="WAVE-F2W", CUNIT1="Angstrom", CDELT1=0.4
        ),
        1 / (1 / 3650 - 0.4 / 3650**2 * np.arange(4500)),
        "vacuum",
    ),
    "vacuum text": (
        make_text_writer(preamble="# Wavelengths are in vacuum.\n"),
        LINEAR_AXIS,
        "vacuum",
    ),
}
# These perturb the flux in ways that must not change the spectral type.
PERTURBED_WRITERS = {
    "NaN": make_bad_pixel_writer(np.nan),
    "zeros": make_bad_pixel_writer(0),
    "fill": make_bad_pixel_writer(-999),
    "text that ends in NaN": lambda path, wavelength, flux: write_text_columns(
        path, wavelength, np.where(wavelength > 7300, np.nan, flux)
    ),
    "tiny": lambda path, wavelength, flux: write_linear_image(
        path, wavelength, np.float32(flux * 1e-17)
    ),
    "huge": lambda path, wavelength, flux: write_linear_image(
        path, wavelength, np.float32(flux * 1e6)
    ),
    "integers": lambda path, wavelength, flux: write_linear_image(
        path, wavelength, np.uint16(flux / flux.max() * 6e4)
    ),
}


def write_star(path, star, writer, axis=LINEAR_AXIS, medium="air"):
    """Interpolate `star` onto `axis` in `medium`, write it, and return the written flux."""
    is_good = np.isfinite(star.flux)
    air_axis = vacuum_to_air(axis) if medium == "vacuum" else axis
    flux = np.interp(air_axis, star.wavelength[is_good], star.flux[is_good])
    writer(path, axis, flux)
    return flux
