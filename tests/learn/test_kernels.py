"""Every kernel equals the expression on the first line of its docstring, on every code path."""

import inspect
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minispec.learn import kernels

rng = np.random.default_rng(0)


def make_pixel_weights():
    """Return weights per pixel and per block, for one spectrum and for several."""
    return [rng.random((n, block_count)) for n in (1, 9) for block_count in (12, 4, 1)]


def make_covariance(pixel_count):
    """Return a covariance matrix whose eigenvalues decay geometrically."""
    rotation = np.linalg.qr(rng.normal(size=(pixel_count, pixel_count))).Q
    return rotation * 0.8 ** np.arange(pixel_count) @ rotation.T


U = rng.normal(size=(5, 12))
ARGUMENTS = {
    "leading_eigenpairs": [(make_covariance(8), 3), (make_covariance(200), 3)],
    "expand_weights": [(weights, 12) for weights in make_pixel_weights()],
    "compute_weighted_projections": [
        (weights, rng.random((9, 12)), U) for weights in make_pixel_weights()
    ],
    "sum_weighted_outer_products": [(weights, U) for weights in make_pixel_weights()],
    "gaussian": [(np.array([[0, 1, 50, 1e9, np.inf]]), 2.0), (np.arange(6).reshape(2, 3), 1)],
    "sum_by_class": [(rng.random((2, 4)), starts) for starts in ([0], [0, 3], [0, 1, 2, 3])],
}
KERNEL_NAMES = [
    name
    for name, function in inspect.getmembers(kernels, inspect.isfunction)
    if function.__module__ == kernels.__name__ and not name.startswith("_")
]


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_kernel_matches_docstring_expression(name):
    kernel = getattr(kernels, name)
    expression = kernel.__doc__.splitlines()[0]
    for arguments in ARGUMENTS[name]:
        bound_arguments = inspect.signature(kernel).bind(*arguments).arguments
        expected = eval(expression, vars(kernels) | bound_arguments)
        actual = kernel(*deepcopy(arguments))
        if name == "leading_eigenpairs":  # two arrays, and an eigenvector's sign is arbitrary
            actual = np.abs(np.vstack(actual))
            expected = np.abs(np.vstack(expected))
        assert_allclose(actual, expected, atol=1e-10, strict=True)
