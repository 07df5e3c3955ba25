"""The line that shows an equation is the line that the default estimators run."""

import numpy as np
import pytest
from equation_lines import assert_equation_lines_execute, find_equation_lines

from minispec import PCA, PNN
from minispec.learn import pca, pnn


@pytest.mark.parametrize("shape", [(30, 8), (8, 30), (9000, 50)], ids=["tall", "wide", "threaded"])
def test_default_pca_executes_every_equation_line(shape, set_cpu_count):
    set_cpu_count(2)
    X = np.random.default_rng(0).uniform(1, 2, shape)

    def use_pca():
        model = PCA().fit(X)
        model.reconstruction_quality()
        model.reconstruction_error(X)

    assert len(find_equation_lines(pca)) == 5
    assert_equation_lines_execute(pca, use_pca)


@pytest.mark.parametrize("class_count", [3, 30], ids=["several patterns", "one pattern per class"])
def test_default_pnn_executes_every_equation_line(class_count):
    X = np.random.default_rng(0).normal(size=(30, 4))
    labels = np.arange(30) % class_count
    assert len(find_equation_lines(pnn)) == 3
    assert_equation_lines_execute(pnn, lambda: PNN().fit(X, labels).predict(X))
