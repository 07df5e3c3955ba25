"""The lines that show the network's equations are the lines that the default Committee runs."""

import numpy as np
import pytest
from equation_lines import assert_equation_lines_execute, record_executed_lines
from numpy.testing import assert_allclose
from strategies import as_layers, as_row, make_easy_problem

from minispec import Committee
from minispec.learn import activations, committee, literal, mlp

PROBLEM = make_easy_problem()


def run_default_committee():
    Committee().fit(PROBLEM.X, PROBLEM.values).internal_error(PROBLEM.X)


@pytest.mark.parametrize("module", [mlp, committee], ids=lambda module: module.__name__)
def test_default_committee_executes_every_equation_line(module):
    assert_equation_lines_execute(module, run_default_committee)


def test_unexecuted_equation_line_is_reported():
    fitted = Committee(iterations=1).fit(PROBLEM.X, PROBLEM.values)
    with pytest.raises(AssertionError, match=r"not executed.*\(B2\)"):
        assert_equation_lines_execute(mlp, lambda: fitted.predict(PROBLEM.X))


def test_default_committee_executes_the_sigmoid_and_its_derivative():
    executed_lines = record_executed_lines(activations, run_default_committee)
    for function in activations.sigmoid.__wrapped__, activations.sigmoid_derivative:
        *_, (_, _, return_line) = function.__code__.co_lines()
        assert return_line in executed_lines


@pytest.mark.parametrize("sample_count", [3, 300])
@pytest.mark.parametrize("sizes", [(2, 3, 3, 1), (2, 9, 9, 2), (3, 1, 3, 3), (3, 3)], ids=str)
def test_every_operand_shape_gives_the_literal_gradient(sizes, sample_count):
    rng = np.random.default_rng(0)
    network = mlp.Network(sizes)
    weights = mlp.initial_weights(network, range(3))
    X = rng.normal(size=(sample_count, sizes[0]))
    T = rng.normal(size=(sample_count, sizes[-1]))
    batch = mlp.as_batch(X, T, np.full((1, sample_count, 1), 1 / sample_count))
    _, g = mlp.backpropagate(network, weights, batch)
    expected = [as_row(literal.gradient(as_layers(network, row), X, T)) for row in weights]
    assert_allclose(g, expected, atol=1e-12)


def test_stored_layout_has_each_units_weights_and_then_its_bias():
    weights = np.arange(9.0)[None]
    hidden, output = mlp.layers(mlp.Network((2, 2, 1)), weights)
    assert (hidden.W.tolist(), hidden.b.tolist()) == ([[[0, 1], [3, 4]]], [[[2], [5]]])
    assert (output.W.tolist(), output.b.tolist()) == ([[[6, 7]]], [[[8]]])
    assert_allclose(mlp.flatten_layers([hidden, output]), weights)
