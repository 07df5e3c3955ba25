"""The scores of `evaluate` agree with the results of `classify`."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from held_out import load_test_stars, train_model
from hypothesis import given
from hypothesis import strategies as st

import minispec
from minispec.spectra.preparation import smooth

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("held_out")]

FILE_SPECS = st.fixed_dictionaries(
    {
        "row": st.integers(0, 150),
        "fwhm": st.sampled_from([2.5, 6, 15, 100]),
        "has_resolution_card": st.booleans(),
        "min_wavelength": st.sampled_from([3600, 4200, 6400]),
        "is_reversed": st.sampled_from([False, False, False, True]),
    }
)


def write_fits(path, row, fwhm, has_resolution_card, min_wavelength, is_reversed):
    stars = load_test_stars()
    in_range = stars.wavelength > min_wavelength
    flux = smooth(stars.wavelength, stars.flux[row], fwhm, stars.fwhm)[in_range]
    header = fits.Header({"CRVAL1": stars.wavelength[in_range][0], "CDELT1": 0.9, "CRPIX1": 1})
    if has_resolution_card:
        header["SPEC_RES"] = np.mean(stars.wavelength[in_range]) / fwhm
    fits.writeto(path, flux[::-1] if is_reversed else flux, header)


@given(st.lists(FILE_SPECS, min_size=1, max_size=4))
def test_scores_of_a_list_match_the_results_of_classifying_each_file(file_specs):
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory) / f"{index}.fits" for index in range(len(file_specs))]
        lines = ["file,type"]
        for path, spec in zip(paths, file_specs):
            write_fits(path, **spec)
            lines.append(f"{path.name},{load_test_stars().sptype[spec['row']]}")
        list_path = Path(directory) / "list.csv"
        list_path.write_text("\n".join(lines))

        results = [minispec.classify(path, train_model()) for path in paths]
        true_spt = [load_test_stars().spt[spec["row"]] for spec in file_specs]
        residuals = np.array(
            [result.spt - spt for result, spt in zip(results, true_spt) if result.type]
        )
        if not len(residuals):
            with pytest.raises(minispec.InputError, match="was withheld"):
                minispec.evaluate(list_path, model=train_model())
            return
        scores = minispec.evaluate(list_path, model=train_model())
    assert scores.spectra == len(file_specs)
    assert scores.withheld == pytest.approx(1 - len(residuals) / len(file_specs))
    assert scores.bias == pytest.approx(residuals.mean(), abs=0.011)
    assert scores.sigma_rms == pytest.approx(np.sqrt(np.mean(residuals**2)), abs=0.011)
