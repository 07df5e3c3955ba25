"""The role ("flux", "error", ...) that the name of a column or extension gives it."""

import re
from collections.abc import Container, Sequence
from functools import lru_cache

from ..spectra.errors import InputError, NotASpectrumError

AXIS_ROLES = ("wavelength", "loglam")
ERROR_ROLES = ("error", "ivar", "variance")  # in order of precedence
MASK_ROLES = ("good", "bad", "mask")

_FLUX_WORDS = r"flux\w*|flam\w*|fnu|f (?:lambda|lam|nu|λ)|intensit\w+|counts?|adu"
# A name has the first role that matches one of its words, so FLUX_ERR is an error.
_ROLE_WORDS = {
    "other": r"sys\w*|snr|or|\w*mag|magnitude|^[fqn] flux$",  # f_Flux is a flag in CDS tables
    "ivar": r"(?:flux)?(?:ivar|invvar)|inv|inverse",
    "variance": r"(?:flux)?var|variance|^stat$",
    "error": r"(?:flux|stat|f)?err(?:ors?|s|eur)?|sig|sigma|unc|uncert\w*|noise|std\w*|[ed] ?flux"
    r"|^e f",
    "good": r"good|valid|gpm",
    "bad": r"qual|quality|dq|bad|bpm",
    "mask": r"(?:and|pix)?mask|flags?",
    "fwhm": r"fwhm",
    "flux": rf"(?:log|log10|ln)?(?:{_FLUX_WORDS})|^f$|^spec$|^spectrum$|^sci$|^data$",
    "loglam": r"log(?:10)? ?(?:lam|lambda|wave\w*|wl)",
    "wavelength": r"wave(?:lengths?|len|l|obs)?|wav|awave?|lambda|lam|λ|wl|wvl|^w$|spectral axis"
    r"|[aå]ngstroms?|^nm$|longueur|wellenl\w*",
    "pixel": r"pix(?:els?)?|index|row",
}
_ROLE_PATTERNS = {role: re.compile(rf"\b(?:{words})\b") for role, words in _ROLE_WORDS.items()}
_FLUX_PREFIX = re.compile(rf"(?:{_FLUX_WORDS})\b")
# Auxiliary data, such as the sky or a model, and the words for a flux that is corrected for them.
_AUXILIARY_WORD = re.compile(
    r"\b(?:sky\w*|model|cont|continuum|back\w*|bg\w*|(?:best)?fit|blaze|tell\w*|response|ref)\b"
)
_CORRECTION_WORD = re.compile(
    r"(?:sub|subtract(?:ed|ion)|corr?|corrected|norm|normali[sz]ed|removed|free)\b"
)
_NUMBERED_WORD = re.compile(r"\b(flux|err|error|sigma|ivar|wave|wavelength|lambda)(?=\d+\b)")
_ROLES_BY_UCD = {"em.wl": "wavelength", "phot.flux": "flux", "stat.error;phot.flux": "error"}


@lru_cache(maxsize=1024)
def _normalize_name(name: str) -> str:
    """Return `name` as space-separated lower-case words, without a trailing unit."""
    without_unit = re.split(r"(?<=.)[(\[/]", name.lower())[0]
    words = " ".join(re.findall(r"[^\W_]+", without_unit))
    return _NUMBERED_WORD.sub(r"\1 ", words)


@lru_cache(maxsize=1024)
def split_words(name: str) -> frozenset[str]:
    """Return the lower-case words of `name`, without a trailing unit."""
    return frozenset(_normalize_name(name).split())


def has_auxiliary_word(name: str) -> bool:
    """Return whether `name` contains a word for auxiliary data, such as "sky" or "model"."""
    return bool(_AUXILIARY_WORD.search(_normalize_name(name)))


@lru_cache(maxsize=1024)
def is_auxiliary(name: str) -> bool:
    """Return whether `name` denotes auxiliary data: `flux_sky` does, `flux_skysub` does not."""
    return has_auxiliary_word(name) and not _CORRECTION_WORD.search(_normalize_name(name))


@lru_cache(maxsize=1024)
def infer_role(name: str) -> str | None:
    """Return the role of a column or extension named `name`: a key of `_ROLE_WORDS`, or None."""
    words = _normalize_name(name)
    if is_auxiliary(name) and not _FLUX_PREFIX.match(words):
        return "other"
    roles = [role for role, pattern in _ROLE_PATTERNS.items() if pattern.search(words)]
    if roles == ["error", "wavelength"] and "flux" not in words:
        return "other"
    return roles[0] if roles else None


def infer_role_from_ucd(ucd: str) -> str | None:
    """Return the role of a column with the IVOA Unified Content Descriptor `ucd`, or None."""
    return next((role for prefix, role in _ROLES_BY_UCD.items() if ucd.startswith(prefix)), None)


def get_axis_role(roles: Container[str | None]) -> str | None:
    """Return the role of the wavelength axis among `roles`: "wavelength", "loglam" or None."""
    return next((role for role in AXIS_ROLES if role in roles), None)


def format_names(names: Sequence[str]) -> str:
    """Join the non-empty `names` for an error message."""
    return ", ".join(filter(None, names))[:200]


def make_missing_column_error(names: Sequence[str]) -> InputError:
    """Return the error for columns `names` that lack the wavelength, the flux or both."""
    roles = set(map(infer_role, names))
    name_list = format_names(names)
    if get_axis_role(roles) and "flux" not in roles:
        return InputError(f"no column is named flux among {name_list}: specify --flux-column")
    if not get_axis_role(roles) and "flux" in map(str.lower, names):
        return InputError(
            f"has a flux column but no wavelengths among {name_list}: specify --wavelength-column"
        )
    message = "not a spectrum: it has no columns of wavelength and flux"
    if name_list:
        message += f" among {name_list}, unless --wavelength-column and --flux-column select them"
    return NotASpectrumError(message)
