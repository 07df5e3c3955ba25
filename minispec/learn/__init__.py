"""The learning algorithms, as functions of arrays with no dependence on astronomy.

pca.py, mlp.py, committee.py and pnn.py hold the mathematics. estimators/ adds input validation and
the scikit-learn interface, and kernels.py holds the optimized numerical routines.
"""

from .estimators.committee import MLP, Committee
from .estimators.gradient_check import gradient_check
from .estimators.pca import PCA
from .estimators.pnn import PNN

__all__ = ["MLP", "PCA", "PNN", "Committee", "gradient_check"]
