"""The data from which the tables and figures of the report are built."""

from typing import NamedTuple

from ...learn import PCA
from ...learn.arrays import FloatArray
from ..report import Results
from .experiments import Trial


class ReportContext(NamedTuple):
    """The study's aggregated results, its first trial, and each experiment's result on that."""

    results: Results
    trial: Trial
    first_split_results: Results

    @property
    def spectrum_format(self) -> str:
        """The format that is shown where the paper shows line+continuum."""
        return self.trial.set_a.main_format

    @property
    def pca(self) -> PCA:
        """The PCA of the training half of data set A."""
        return self.trial.set_a.pca[self.spectrum_format]

    @property
    def wavelength(self) -> FloatArray:
        """The bin centers (bins,), in Å."""
        return self.trial.set_a.train.wavelength
