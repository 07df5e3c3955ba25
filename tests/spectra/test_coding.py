"""Numeric encodings of MK types."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from strategies import mk_types

from minispec import format_type, parse_type
from minispec.spectra.coding import from_code, spt_to_step, step_to_spt, to_code

# Bailer-Jones et al. (1998), Table 2: the types numbered 1 to 57, and its three half steps.
WHOLE_STEPS = """
    O3 O4 O5 O6 O7 O8 O9  B0 B1 B2 B3 B4 B5 B6 B7 B8 B9  A0 A1 A2 A3 A4 A5 A6 A7 A8 A9
    F0 F2 F3 F5 F6 F7 F8  G0 G1 G2 G3 G5 G6 G8  K0 K1 K2 K3 K4 K5  M0 M1 M2 M3 M4 M5 M6 M7 M8 M9
"""
TABLE_2 = {name: spt for spt, name in enumerate(WHOLE_STEPS.split(), start=1)}
HALF_STEPS = {"O9.5": 7.5, "B0.5": 8.5, "B9.5": 17.5}


def test_table_2_entries_parse_and_format():
    assert len(TABLE_2) == 57
    assert {name: parse_type(name).spt for name in TABLE_2 | HALF_STEPS} == TABLE_2 | HALF_STEPS
    assert {format_type(spt): spt for spt in range(1, 58)} == TABLE_2


def test_types_that_table_2_omits_are_interpolated():
    omitted = {"O2": 0, "F1": 28.5, "F4": 30.5, "F9": 34.5, "G7": 40.5, "K7": 47.4, "M9.5": 57.5}
    assert {name: parse_type(name).spt for name in omitted} == pytest.approx(omitted)


@given(st.floats(0, 70))
def test_spt_round_trips(step):
    assert spt_to_step(step_to_spt(step)) == pytest.approx(step, abs=1e-9)


def test_both_encodings_are_strictly_increasing():
    spt = step_to_spt(np.arange(0, 70, 0.5))
    assert (np.diff(spt) > 0).all()
    assert (np.diff(to_code(spt[:, None], [1, 2, 3, 4, 5]).ravel()) > 0).all()


@pytest.mark.parametrize(("text", "code"), [("F3II", 4303.5), ("K9.5V", 6959.5), ("O5I", 1501.5)])
def test_to_code_matches_bazarghan_equation_4(text, code):
    mk = parse_type(text)
    assert to_code(mk.spt, mk.luminosity) == code


@given(mk_types.filter(lambda mk: mk.luminosity))
def test_code_round_trips(mk):
    assert_allclose(from_code(to_code(mk.spt, mk.luminosity)), (mk.spt, mk.luminosity))


@given(st.floats(1, 57), st.integers(1, 5))
def test_to_code_rounds_the_subtype_and_preserves_the_class(spt, luminosity):
    decoded_spt, decoded_luminosity = from_code(to_code(spt, luminosity))
    assert decoded_luminosity == luminosity
    assert abs(spt_to_step(decoded_spt) - spt_to_step(spt)) < 0.2501
