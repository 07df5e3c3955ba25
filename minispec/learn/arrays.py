"""Array types, by dtype. Shapes are given in docstrings and comments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating]
type BoolArray = NDArray[np.bool]
type IndexArray = NDArray[np.integer]
type StrArray = NDArray[np.str_]
type AnyArray = NDArray[Any]  # the dtype is the user's or the file's: labels, stored arrays
