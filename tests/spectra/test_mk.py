"""Parsing and formatting of MK types."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from strategies import mk_types, type_like_text

from minispec import InputError, format_type, parse_type

EXPECTED_TYPES = {
    # Plain types. Missing parts are not inferred.
    "G2V": "G2 V", "G5": "G5", "B0.5IVe": "B0.5 IV", "M2Iab": "M2 I", "A0Ia0": "A0 I",
    "F8VI": "F8 VI", "Am": "A", "KIII": "K III", "ApSiCr": "A", "Bnne": "B", "Mb": "M",
    "G5 Var": "G5", "B8pSi(FeII)": "B8",
    # A range gives its midpoint.
    "G8/K0III": "G9 III", "K1/2III": "K1.5 III", "K0III-IV": "K0 III-IV", "B1Ib/II": "B1 I-II",
    "F7Ib-G1Ib": "F9 I", "K7V/M0V": "K8.5 V", "M5IIIe-M9e": "M7 III", "M2e-M8e": "M5",
    "F6II-G0Ib": "F8 I-II",
    "M4Se-M7Se": "M5.5", "M5E-M7e": "M6", "K3ep-M7e": "M0", "A8Vn-F2Vn": "F0 V", "M7-M10": "M8.5",
    # The class of a range whose end has no subtype.
    "G/KIII+F/G": "G III", "G8/K(II)": "G8 II", "O/BIae": "O I",
    # A lower-case class. An attached "v" means variable.
    "K3 iii": "K3 III", "K3iii": "K3 III", "G2 v": "G2 V", "K0 iv-v": "K0 IV-V", "M2 iab": "M2 I",
    "B2 vne": "B2 V", "b0.5ve": "B0.5 V", "g2 v": "G2 V", "F8v": "F8", "K0 var": "K0",
    "G2 visual binary": "G2", "A0 in cluster": "A0",
    # Hypergiants and supergiant B[e] stars.
    "G4_0": "G4 I", "G4 0": "G4 I", "sgB[e]": "B I",
    # A composite gives its first component.
    "K0III+A3V": "K0 III", "G5+A2V": "G5", "M2epIa-Iab+B8:eV": "M2 I",
    # Mount Wilson's prefixes.
    "gG9": "G9 III", "sdF8": "F8 VI", "dM2e": "M2 V", "sgK0": "K0 IV", "cF5": "F5 I",
    # Am stars take the hydrogen-line type.
    "kA2hA5mF0": "A5", "kA3hF0mF5(IV-V)": "F0 IV-V", "kA2mF0": "A6", "kA4hF1mF2+kA1hF3mF3": "F1",
    "kB8hB8HeA0VSi": "B8 V", "kA3mA7+gK0III": "A5",
    # Formatting variants and typos.
    " G2 V ": "G2 V", "g2v": "G2 V", "k0iii": "K0 III", "m2iab": "M2 I", "B0,5 V": "B0.5 V",
    "K(2)III:": "K2 III", "K0III–IV": "K0 III-IV", "K2+III": "K2 III", "09Ib": "O9 I",
    "ON9.5V": "O9.5 V", "G2 0-Ia": "G2 I", "G0_0-Ia": "G0 I", "F3.V": "F3 V", "MPF4V": "F4 V",
    "M4.5EV": "M4.5 V", "M3SIII": "M3 III",
    # Suffixes between the type and the class.
    "O7.5(f)V": "O7.5 V", "O6(n)I": "O6 I", "A0n V": "A0 V", "A5 mF0 V": "A5 V",
    "O4((f*))V": "O4 V", "B8nneV": "B8 V", "G6wG0III/IV": "G6 III-IV",
    # The L dwarfs extend the sequence.
    "L2": "L2", "L0.5 V": "L0.5 V", "M9/L1": "L0",
}  # fmt: skip
NON_MK_TYPES = {
    "white dwarf": "DA DA2.5 DBQA5 DAwk+M3.5Ve DC: PG1159",
    "Wolf-Rayet star": "WN6 WC8+O9I [WC11] WN",
    "carbon star": "C-N5 C4,3J R8 N3 Ne Nb C-Hd1Ib CEMP-s",
    "S star": "S4,2e SC5/9 S",
    "hot subdwarf": "sdB sdO6 sd:B",
    "brown dwarf": "T8 Y0",
    "evolutionary stage": "GB HB AGB",
}
NON_TYPE_STRINGS = """
    Flat Galaxy Bad Name N/A STAR NaN nan None Unknown QSO Arc Bias BIAS DARK DOME DATA CALIB Sky
    SCIENCE S/N OK Open Keep Base Gas Mean MILES FITS GIANT AIR WORK K-band M31 NGC1234 HD10307 42 ?
    LBV Lamp L
"""


@pytest.mark.parametrize("text", EXPECTED_TYPES)
def test_catalog_string_parses_to_the_expected_type(text):
    assert str(parse_type(text)) == EXPECTED_TYPES[text]
    assert not parse_type(text).outside


@pytest.mark.parametrize("kind", NON_MK_TYPES)
def test_non_mk_types_are_recognized_and_have_no_spt(kind):
    for text in NON_MK_TYPES[kind].split():
        mk = parse_type(text)
        assert (mk.outside, str(mk), mk.luminosity) == (kind, text, None)
        assert np.isnan(mk.spt)


@pytest.mark.parametrize("word", ["", "hot mA5", *NON_TYPE_STRINGS.split()])
def test_non_type_strings_raise_input_error(word):
    with pytest.raises(InputError, match="is not an MK type"):
        parse_type(word)


def test_decimal_subtype_has_no_rounding_error():
    assert [parse_type(text).subtype for text in ("M4.3", "B0.7", "K2.1/2.3")] == [4.3, 0.7, 2.2]


def test_peculiarities_and_companions_are_kept_as_remarks():
    remarks = [parse_type(text).remarks for text in ("B0.5IVe", "K0III+A3", "MPF4V", "M2Iab")]
    assert remarks == ["e", "+A3", "w", ""]


@pytest.mark.parametrize(
    ("text", "kind", "peculiarity"),
    [
        ("B0.5 IVe", "star", ""), ("A5 Vm", "star", "Am"), ("A5 mF0 V", "star", "Am"),
        ("kA2hA5mF0", "star", "Am"), ("B9 Vp Si", "star", "Ap"), ("G8 III Ba", "star", "Ba"),
        ("K2 IIIp", "star", ""), ("A0 V comp", "star", ""), ("F0 V + Am", "star", ""),
        ("L3", "star", ""), ("sdG2", "star", ""), ("esdM1", "cool subdwarf", ""),
        ("DA", "white dwarf", ""), ("WN", "Wolf-Rayet", ""), ("sdB", "hot subdwarf", ""),
    ],
)  # fmt: skip
def test_kind_and_peculiarity_are_parsed(text, kind, peculiarity):
    assert (parse_type(text).kind, parse_type(text).peculiarity) == (kind, peculiarity)


@pytest.mark.parametrize(
    ("text", "peculiarity"),
    [
        ("A3IVsplambdaBoo", ""),
        ("A0 Vp λ Boo", ""),
        ("A5Vp_lB", ""),
        ("F0 V kA1mA1 lam Boo", ""),
        ("F4VkF2mF1", ""),
        ("A3IVwkmet(A1)", ""),
        ("A0 V emission", ""),
        ("Ap Si Lam4200", "Ap"),
        ("kF0hF1VmF2", "Am"),
        ("A7mA5-F2", "Am"),
    ],
)
def test_weak_metals_and_letters_within_words_are_neither_am_nor_ap(text, peculiarity):
    assert parse_type(text).peculiarity == peculiarity


PECULIARITIES = {
    "": [
        # The "p" refers to emission, a shell, a supergiant, weak lines or another named cause.
        "B2Vpe", "B2Vnpe", "B3Vep", "Bpe", "B3Vp_sh", "A2pShell", "A2Iap", "B5Ib/II(p)", "Fwp",
        "FpHd", "F2IIIpDel Del",
        # Letters within words.
        "F5Ib Cepheid", "F5V Cepheid", "F1V gamma Dor", "F1VgammaDor", "B2IV beta Cep",
        "A0V eclipsing", "A2V spec binary", "A1V Sirius", "A0V Balmer jump", "F0V member",
        "A0V M67",
        # Weak metals, and a companion's peculiarity.
        "hF4mA:CH+1", "F1Vnnm-4", "A2V+gKp",
    ],
    "Ap": [
        "B9p", "A0pec", "B8IIImnp", "B9MNp...", "A0spe...", "B8IV-VHgMn", "A9VP(SRCREU)",
        "B9 Vep Si", "A2 Ip Si", "A0p magnetic", "ApSrYZrBa", "ApSiCrpec",
    ],
    "Am": [
        "A5m gamma Dor", "Fm delta Del", "FmdD", "A5 Vem", "A3 metallic", "kA1VmA3V",
        "A8V Am:", "kA7VmF2IIISr", "kA9hF5mF5(II-III)EuBa",
    ],
    "Am;Ap": ["A2mp", "kA7hF1VmF1pSrEuCr:"],
    "Ba": ["K0IIIBa0.5", "G8 III Barium", "KpBa"],
}  # fmt: skip


@pytest.mark.parametrize("expected", PECULIARITIES)
def test_peculiarity_depends_on_the_meaning_of_each_code(expected):
    actual = {text: parse_type(text).peculiarity for text in PECULIARITIES[expected]}
    assert actual == dict.fromkeys(PECULIARITIES[expected], expected)


def test_remarks_keep_word_boundaries_and_the_suffixes_of_a_range():
    texts = ("A5m gamma Dor", "K0 III + A3 V", "M2e-M8e", "A5p-F0")
    assert [parse_type(text).remarks for text in texts] == ["m gamma Dor", "+A3V", "e", "p"]


@given(mk_types)
def test_formatting_and_parsing_round_trip(mk):
    assert parse_type(str(mk)) == mk


@settings(max_examples=20 * settings().max_examples)
@given(type_like_text)
@example("M9." + "9" * 20)
def test_any_text_gives_a_valid_type_or_a_one_line_input_error(text):
    try:
        mk = parse_type(text)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert mk.subtype is None or 0 <= mk.subtype < 10
        assert mk.outside or parse_type(str(mk)).luminosity == mk.luminosity


@pytest.mark.parametrize("fragment", ["1", "I", "e", "nn", "kA2", "/A", "-", ".5", " "])
def test_long_repetition_causes_no_catastrophic_backtracking(fragment):
    # No timeout is needed: a superlinear parser would not finish.
    for prefix in "", "A", "G2", "G2.", "DA", "C", "kA2":
        with suppress(InputError):
            assert parse_type(prefix + fragment * 100_000 + "x").letter in ("", "A", "G")


@pytest.mark.parametrize(
    ("spt", "luminosity", "text"),
    [
        (37, 5, "G2 V"), (36.6, 4.8, "G2 V"), (40.5, 3.4, "G7 III-IV"), (41.9, None, "K0"),
        (-9, 0.1, "O0 I"), (99, 3, "L9 III"), (58, None, "L0"), (37, np.nan, "G2"), (np.nan, 5, ""),
    ],
)  # fmt: skip
def test_format_type_rounds_to_the_nearest_type(spt, luminosity, text):
    assert format_type(spt, luminosity) == text
