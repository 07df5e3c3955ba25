"""The MK classifier. `api` has the entry points, and `pipeline` the steps in order:

preprocessing/   rebinning, continuum, radial velocity, noise and bad pixels
template_fit/    the best templates, the resolution and the goodness of fit
inference/       band filters, PCA, committees, the PNN and uncertainties
results/         kind, flags, peculiarity, notation, line indices and Result

`training/` builds a model, `serialization` stores it, and `config/` holds the tuned parameters.
"""

from .api import classify, classify_files, classify_many, evaluate, train
from .evaluation import Scores, cross_validate
from .loading import load_model
from .model import Model
from .results.result import Failure, Result, as_columns

__all__ = [
    "Failure",
    "Model",
    "Result",
    "Scores",
    "as_columns",
    "classify",
    "classify_files",
    "classify_many",
    "cross_validate",
    "evaluate",
    "load_model",
    "train",
]
