"""The classifier's tuned parameters, as frozen dataclasses that every stage takes as an argument.

The modules group the parameters by what a change affects:

features     the networks' inputs. Saved models become stale, which their probe spectra detect.
training     how the networks learn. Saved models stay valid; the bundled one must be rebuilt.
thresholds   how estimates become a result. No model is affected.
"""

from dataclasses import dataclass, replace
from typing import Self

from .features import FeatureConfig
from .thresholds import ThresholdConfig
from .training import TrainingConfig


@dataclass(frozen=True)
class Config(ThresholdConfig, TrainingConfig, FeatureConfig):
    """Every parameter of the classifier, one field for each group."""

    def override(self, group: str, **values: object) -> Self:
        """Return a copy in which some parameters of one group have other values.

        Parameters
        ----------
        group : str
            The name of a field, such as "pnn".
        **values
            The new values, by parameter name.

        Returns
        -------
        Config
            The modified copy.
        """
        modified_group = replace(getattr(self, group), **values)
        return replace(self, **{group: modified_group})


DEFAULT_CONFIG = Config()
