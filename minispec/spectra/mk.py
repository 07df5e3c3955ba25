"""Parsing and formatting of MK type strings, as catalogues write them.

Missing parts are not inferred: `G5` has no luminosity class, `Am` has no subtype, and a string
that starts with no known class is an error. A range (`G8/K0III`, `K0III-IV`) gives its midpoint,
and a composite (`K0III+A3`) gives its first component.
"""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from .coding import LETTERS, spt_to_step, step_to_spt, type_to_step
from .errors import InputError

LUMINOSITY_CLASSES = ("I", "II", "III", "IV", "V")

_SUBDWARF_CLASS = 6  # luminosity class VI
_BRIGHT_GIANT_CLASS = 2  # luminosity class II
_B2_SPT = 10
_F5_SPT = 31
_K5_SPT = 47
_L9_STEP = 79

_CLASS_BY_NUMERAL = {name: n for n, name in enumerate((*LUMINOSITY_CLASSES, "VI", "VII"), 1)}
# The luminosity class of each Mount Wilson prefix: gK0 is K0 III.
_CLASS_BY_PREFIX = {"c": 1, "g": 3, "sg": 4, "d": 5, "sd": 6, "esd": 6, "usd": 6}

# A digit identifies G5 or WN6 as a type. Without one, only peculiarity suffixes may precede the
# word boundary: "Be" and "DAn" are types, but "Bad", "DARK" and "N/A" are not.
_SUFFIXES = r"(?:nn)?(?:pec|comp|sh|w[kl]|e(?!e)|[mnpqsvw]){0,2}(?:var|shell)?"
_WORD_END = rf"{_SUFFIXES}(?![A-Za-z]|[/.-][A-Za-z])"

# Patterns that match the start of a type outside the OBAFGKML sequence.
_NON_MK_PATTERNS = {
    "white dwarf": rf"D[ABCFGOQZX][ABEHOPQVZ]{{0,3}}{_WORD_END}|D$|WD{_WORD_END}|PG1159",
    "Wolf-Rayet star": rf"\[?W[CNOR](?:/W?[CN])?[CELdh]?{_WORD_END}",
    "carbon star": rf"(?:d?C-?(?:Hd|[HJNRS])?(?:I{{1,3}}[ab]?)?|R|N[bc]?){_WORD_END}|Na$|CEMP|K-R",
    "S star": rf"(?:SC?|MS){_WORD_END}",
    "hot subdwarf": r"sd[OB]",
    "brown dwarf": r"(?:e?sd)?[TY]\d(?!\d)",
    "evolutionary stage": r"(?:[AR]?GB|B?HB|SGB)\b",
}

# The keys of _NON_MK_PATTERNS whose value in the `kind` column differs, or is empty.
_KIND_OVERRIDES = {"Wolf-Rayet star": "Wolf-Rayet", "evolutionary stage": "star", "brown dwarf": ""}

_SUBTYPE = r"\d(?:\.\d{1,3})?(?:(?!\.?\d)|(?=0-I))"  # 2 or 9.5, but not 25 unless it is 2 0-Ia
_CLASS = r"(?:VII|VI|IV|V(?!ar|AR)|III|II|I)"  # longest first; the V of "Var" is not a class
_CLASS_RANGE = rf"({_CLASS})(?:ab|a|b)?(?:[/-]({_CLASS})(?:ab|a|b)?)?"  # Iab, or III-IV
# A type, spaces removed. A range ends before the class (G8/K0III) or after it (G8III/K0IV).
_TYPE_PATTERN = re.compile(
    rf"""
    (?P<prefix>[eu]?sd|sg|[cdg]|MP)?
    (?P<letter>[OBAFGKM]|L(?=\d))
    (?:(?<=[OB])[NC](?=\d))?                            # ON9 is nitrogen-rich O9
    (?:
        (?P<subtype>{_SUBTYPE})
        (?:                                             # the /K0 of G8/K0III
            (?P<suffixes1>[enpqES]{{0,3}})[/-]          # M4Se-M7Se
            (?P<letter2>[{LETTERS}])?
            (?P<subtype2>{_SUBTYPE}|10(?!\d))           # M7-M10
        )?
    )?
    (?:
        (?:[/-][{LETTERS}](?:{_SUBTYPE})?)?             # the /K of G/KIII
        [-+._]?                                         # the + of K2+III
        (?P<suffixes>
            [ES]
            | [efmnpsw*+]{{0,4}}                        # M4.5eV, O7.5(f)V
            | [mw][{LETTERS}]{_SUBTYPE}(?:/\d)?         # A5 mF0 V
        )
        (?:0-)?                                         # G2 0-Ia
        (?P<classes>{_CLASS_RANGE})
        (?:                                             # the /K0IV of G8III/K0IV
            (?P<suffixes2>[enpq]{{0,3}})[/-]            # A8Vn-F3Vn
            (?P<letter3>[{LETTERS}])
            (?P<subtype3>{_SUBTYPE})
            (?P<classes3>{_CLASS_RANGE})?
        )?
    )?
    (?P<rest>.*)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# Am stars have a type each for the calcium K line, hydrogen and the metals; Bp stars add helium.
_LINE_TYPE = re.compile(
    rf"(?P<lines>[khgm]|He)(?P<type>[{LETTERS}]{_SUBTYPE})(?P<classes>{_CLASS_RANGE})?", re.ASCII
)
# The valid continuations of a letter with no subtype: OB, Mb, F/G, Bne, ApSi.
_WITHOUT_SUBTYPE = re.compile(
    rf"""(?:(?<=O)B|(?<=M)[a-d]|[/-][{LETTERS}])?
    (?:{_SUFFIXES}(?![A-Za-z\d]|[/-][a-z]{{2}}) | {_SUFFIXES}(?<=[pmw])(?:[A-Z]|d[De]))""",
    re.VERBOSE,
)
_COMPANION = re.compile(r"\+(?=(?:s[dg] ?|[cdgk])?[OBAFGKM]|D[ABC])")
# A lower-case class. A "v" needs a space or a lower-case letter before it: F8v is a variable F8.
_LOWER_CASE_CLASS = re.compile(
    rf"""(?:(?<=\d)\ |(?<=\d)(?=i)|(?<=^[{LETTERS.lower()}]\d)|(?<=^[{LETTERS.lower()}]\d\.\d))
    (?!in\b)[iv]{{1,3}}[ab]{{0,2}}(?:[/-][iv]{{1,3}}[ab]{{0,2}})?(?=[emnp]{{0,4}}(?![A-Za-z]))""",
    re.VERBOSE,
)

# A word of the remarks: "pSiCr" has three. A class is one, and so is "m-2", for weak metals.
_WORD = re.compile(r"MN|S[IR]|CR|EU|[IV]+[ab]*|m-\d|[A-Z][a-z]+|(?:(?!m-\d)[a-z])+")
# One peculiarity code. Hipparcos writes "p Mn" as "mnp", and truncates "sp Eu" to "spe".
_CODE = re.compile(r"pec|shell|sh|var?|w[kl]|mn|spe|[dekmnpqsvw]")
_CODE_SYNONYMS = {
    **dict.fromkeys(("pec", "peculiar", "spe", "ap", "bp", "fp"), "p"),
    **dict.fromkeys(("metallic", "am", "fm", "ma"), "m"),
    "shell": "sh",
    "emission": "e",
}
_AP_ELEMENTS = frozenset({"si", "sr", "cr", "eu", "hg", "mn"})
# Other causes of a "p": emission, a shell, weak lines, hydrogen deficiency or a δ Delphini star.
_NON_AP_CODES = frozenset({"e", "q", "sh", "w", "wk", "wl", "hd", "del"})
# The "p" of a λ Boötis star denotes weak metals, which is neither Am nor Ap.
_LAMBDA_BOOTIS = re.compile(r"(?i:(?:lam(?:bda)?|λ)[._ ]?boo)|l[. ]?B(?![a-z])")
_BARIUM = re.compile(r"Ba(?:rium)?(?![a-z-])")  # Ba-1 is weak barium
_K_LINE_TYPE = re.compile(rf"k(?P<letter>[{LETTERS}])(?P<subtype>{_SUBTYPE})")
_METAL_TYPE = re.compile(rf"m(?P<letter>[{LETTERS}])(?P<subtype>{_SUBTYPE})?(?![\d./-])")


@dataclass(frozen=True)
class MKType:
    """A parsed MK type. `str()` formats it: "G2 V".

    Attributes
    ----------
    letter : str
        One of OBAFGKML, or "" outside the sequence.
    subtype : float or None
        In [0, 10); None if the string gives none.
    luminosity : float or None
        From 1 (I) to 5 (V) in half classes, or 6 for a subdwarf; None if the string gives none.
    remarks : str
        The unparsed remainder: peculiarities and companions. Spaces remain only between letters.
    outside : str
        The kind of object if it is outside the sequence, such as "white dwarf"; otherwise "".
    prefix : str
        "sd", "esd" or "usd" if the string has that subdwarf prefix; otherwise "".
    """

    letter: str = ""
    subtype: float | None = None
    luminosity: float | None = None
    remarks: str = ""
    outside: str = ""
    prefix: str = ""

    @property
    def kind(self) -> str:
        """The value of the `kind` column of `classify`; "" if that has none for this type."""
        if self.outside:
            return _KIND_OVERRIDES.get(self.outside, self.outside)
        if self.luminosity == _SUBDWARF_CLASS and self.spt > _K5_SPT:
            return "cool subdwarf"
        return "star"

    @property
    def peculiarity(self) -> str:
        """Those of "Am", "Ap" and "Ba" that `remarks` contains, separated by ";"."""
        primary = _COMPANION.split(self.remarks)[0]
        peculiarities = []
        if self._is_in_am_ap_range() and not _LAMBDA_BOOTIS.search(primary):
            codes = _parse_codes(primary)
            is_am = "m" in codes and self.letter != "B" and not self._has_weak_metals(primary)
            if is_am:
                peculiarities.append("Am")
            if self._is_ap(codes, is_am):
                peculiarities.append("Ap")
        # Barium is also strong in Am and Ap stars, which are not barium stars.
        if not peculiarities and not self.outside and _BARIUM.search(primary):
            peculiarities.append("Ba")
        return ";".join(peculiarities)

    def _is_ap(self, codes: set[str], is_am: bool) -> bool:
        """Return whether `codes` name an Ap element, or contain a "p" that has no other cause."""
        if codes & _AP_ELEMENTS:
            return "p" in codes or not is_am  # Sr and Eu are also strong in Am stars
        is_supergiant = self.luminosity is not None and self.luminosity < _BRIGHT_GIANT_CLASS
        return "p" in codes and not is_supergiant and not codes & _NON_AP_CODES

    def _is_in_am_ap_range(self) -> bool:
        """Return whether the type is B2 to F5 or, without a subtype, B, A or F."""
        if self.subtype is None:
            return self.letter in ("B", "A", "F")
        return _B2_SPT <= self.spt <= _F5_SPT

    def _has_weak_metals(self, remarks: str) -> bool:
        """Return whether the metallic-line type is earlier than this type, as in F0 V kA5mA5."""
        metals = _METAL_TYPE.search(remarks)
        if not metals or self.subtype is None:
            return False
        metal_step = type_to_step(metals["letter"], float(metals["subtype"] or 9))
        k_line = _K_LINE_TYPE.search(remarks)
        if k_line and metal_step > _parse_step(k_line) + 1:
            return False  # calcium weaker than the other metals indicates an Am star
        return metal_step < type_to_step(self.letter, self.subtype)

    @property
    def spt(self) -> float:
        """The type on Bailer-Jones's 1-57 scale; NaN without a subtype."""
        if self.subtype is None:
            return float("nan")
        return float(step_to_spt(type_to_step(self.letter, self.subtype)))

    def __str__(self) -> str:
        if self.outside:
            return self.remarks
        text = self.letter
        if self.subtype is not None:
            text += f"{self.subtype:g}"
        if self.luminosity is None:
            return text
        brighter = int(self.luminosity)
        fainter = int(self.luminosity + 0.5)  # equals `brighter` except for a half class
        numerals = [
            name for name, number in _CLASS_BY_NUMERAL.items() if number in (brighter, fainter)
        ]
        return text + " " + "-".join(numerals)


@lru_cache(maxsize=4096)
def parse_type(text: str) -> MKType:
    """Parse a catalogue's type string.

    Parameters
    ----------
    text : str
        For example "G2V", "K0III-IV", "kA2hA5mF0" or "DA".

    Returns
    -------
    MKType
        The midpoint of a range, or the first component of a composite.

    Raises
    ------
    InputError
        If `text` is not a spectral type.
    """
    normalized = _normalize_type_string(text)
    compact = normalized.replace(" ", "")
    for kind, pattern in _NON_MK_PATTERNS.items():
        if re.match(pattern, compact):
            return MKType(remarks=text.strip(), outside=kind)
    if _LINE_TYPE.match(compact) and compact[0] in "kh":
        return _parse_line_types(normalized)
    match = _TYPE_PATTERN.match(compact)
    if match and (match["subtype"] or _WITHOUT_SUBTYPE.match(compact, match.start("rest"))):
        return _build_type(match, rest=_skip_characters(normalized, match.start("rest")))
    raise InputError(f"{text!r} is not an MK type")


def _normalize_type_string(text: str) -> str:
    """Correct common typos, and remove uncertainty symbols and spaces except between letters."""
    normalized = " ".join(re.sub(r"[:?()]", "", text).split()).replace("–", "-")
    normalized = re.sub(rf"(?<=^[{LETTERS}]\d),(?= ?\d)", ".", normalized)  # a decimal comma
    normalized = re.sub(r"^0(?=\d(?:\.\d)? ?[IV])", "O", normalized)  # MILES writes O as a zero
    normalized = re.sub(r"(?<=\d)[ _]0(?![\d.-])", "Ia0", normalized)  # G4 0 is a hypergiant
    normalized = re.sub(r"^sg(?=B\[e)", "c", normalized)  # sgB[e] is a supergiant, not a subgiant
    normalized = _LOWER_CASE_CLASS.sub(_capitalize_numerals, normalized, count=1)
    if re.fullmatch(rf"[{LETTERS.lower()}]\d(?:\.\d)?(?: ?[IV].*)?", normalized):  # as in g2V
        normalized = normalized[0].upper() + normalized[1:]
    return re.sub(r"(?<![A-Za-z]) | (?![A-Za-z])", "", normalized)


def _capitalize_numerals(match: re.Match[str]) -> str:
    """Return the matched class with upper-case numerals: "iab" becomes "Iab"."""
    return match[0].replace("i", "I").replace("v", "V")


def _skip_characters(text: str, count: int) -> str:
    """Return the remainder of `text` after `count` characters other than spaces."""
    indices = [index for index, character in enumerate(text) if character != " "]
    return text[indices[count] :] if count < len(indices) else ""


def _parse_codes(remarks: str) -> set[str]:
    """Return the peculiarity codes and the other words of `remarks`, in lower case.

    A word is split only if it consists of codes: "npe" has a "p", and "Cepheid" has none.
    """
    tokens = []
    for word in _WORD.findall(remarks):
        codes = _CODE.findall(word)
        tokens += codes if "".join(codes) == word else [word.lower()]
    return {_CODE_SYNONYMS.get(token, token) for token in tokens}


def _build_type(match: re.Match[str], rest: str) -> MKType:
    """Build the MKType for a match of `_TYPE_PATTERN`. `rest` is that group with its spaces."""
    luminosity = _parse_luminosity(match)
    remarks = (match["suffixes"] or "").strip("+") + rest
    range_suffixes = match["suffixes1"] or match["suffixes2"] or ""
    if range_suffixes not in remarks:  # M2e-M8e has one "e"
        remarks = range_suffixes + remarks
    if match["prefix"] == "MP":  # metal-poor is weak-lined
        remarks = "w" + remarks
    if not match["subtype"]:
        return MKType(match["letter"], None, luminosity, remarks)
    letter_index, subtype = divmod(_parse_midpoint_step(match), 10)
    letter = LETTERS[int(letter_index)]
    prefix = match["prefix"] if _CLASS_BY_PREFIX.get(match["prefix"]) == _SUBDWARF_CLASS else ""
    return MKType(letter, round(subtype, 6), luminosity, remarks, prefix=prefix)


def _parse_luminosity(match: re.Match[str]) -> float | None:
    """Return the midpoint of the luminosity classes, else the class of the prefix, else None."""
    classes = []
    for class_range in (match["classes"], match["classes3"]):
        if class_range:
            classes += [_CLASS_BY_NUMERAL[numeral] for numeral in re.findall("[IV]+", class_range)]
    if not classes:
        return _CLASS_BY_PREFIX.get(match["prefix"])
    return (min(classes) + max(classes)) / 2


def _parse_midpoint_step(match: re.Match[str]) -> float:
    """Return the step of a match that has a subtype; for a range, the step of its midpoint."""
    first = _parse_step(match)
    last_subtype = match["subtype2"] or match["subtype3"]
    if not last_subtype:
        return first
    last_letter = match["letter2"] or match["letter3"] or match["letter"]
    last = type_to_step(last_letter, float(last_subtype))
    return (first + last) / 2


def _parse_step(match: re.Match[str]) -> float:
    """Return the step of a match that has the groups `letter` and `subtype`."""
    return type_to_step(match["letter"], float(match["subtype"]))


def _parse_line_types(text: str) -> MKType:
    """Parse a string with one type per set of lines, such as kA2hA5mF0.

    The result is the hydrogen type, the best temperature indicator, else the others' midpoint.
    """
    primary = _COMPANION.split(text)[0].split("/k")[0].replace(" ", "")
    parts = list(_LINE_TYPE.finditer(primary))
    types = [part["type"] for part in parts if part["lines"] == "h"]
    if not types:
        types = [part["type"] for part in parts]
    classes = next((part["classes"] for part in parts if part["classes"]), "")
    mk = parse_type(f"{types[0]}/{types[-1]}{classes}")
    return MKType(mk.letter, mk.subtype, mk.luminosity, remarks=text)


def format_type(spt: float, luminosity: float | None = None) -> str:
    """Format a numeric type as a string such as "G2 V".

    Parameters
    ----------
    spt : float
        The type on the 1-57 scale, rounded to a whole subtype. NaN means unknown.
    luminosity : float, optional
        From 1 (I) to 5 (V), rounded to half a class. None or NaN omits the class.

    Returns
    -------
    str
        The type, or "" if `spt` is NaN.
    """
    if math.isnan(spt):
        return ""
    step = min(round(float(spt_to_step(spt))), _L9_STEP)
    letter_index, subtype = divmod(step, 10)
    nearest_half_class = None
    if luminosity is not None and not math.isnan(luminosity):
        clipped = min(max(luminosity, 1), len(_CLASS_BY_NUMERAL))
        nearest_half_class = round(2 * clipped) / 2
    return str(MKType(LETTERS[letter_index], subtype, nearest_half_class))
