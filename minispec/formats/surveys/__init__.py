"""The conventions of each survey or pipeline, one module each, discovered automatically.

To add a survey, write a module here that subclasses `formats.survey.Survey` and assigns an instance
to `SURVEY`.
"""

import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module

from ..cards import Cards
from ..survey import Survey


@cache
def load_surveys() -> tuple[Survey, ...]:
    """Import the modules of this package, once, and collect their surveys.

    Returns
    -------
    tuple of Survey
        In alphabetical order of module name.
    """
    modules = pkgutil.iter_modules(__path__)
    return tuple(import_module(f"{__name__}.{module.name}").SURVEY for module in modules)


def identify_surveys(cards: Cards, names: Iterable[str] = ()) -> list[Survey]:
    """Return the surveys that match `cards` and the column or extension `names`.

    Several can match, such as an instrument and the pipeline that reduced its data.
    """
    upper_names = {name.upper() for name in names}
    return [survey for survey in load_surveys() if survey.matches_file(cards, upper_names)]
