"""The Committee and MLP estimators. The shared property tests cover the mathematics."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from strategies import hidden_layers, make_easy_problem, problems, seeds

from benchmarks.networks import load_miles_dataset
from minispec import MLP, Committee, gradient_check
from minispec.learn import literal, losses, mlp
from minispec.learn.activations import TANH
from minispec.learn.estimators import training
from minispec.learn.estimators.scaling import scale_columns
from minispec.learn.optimizers import Momentum, Rprop

EASY = make_easy_problem()
parametrize_modes = pytest.mark.parametrize("mode", ["continuous", "probabilistic"])


def make_model(estimator_class=Committee, **params):
    """Create an estimator that trains for 10 steps: the properties hold for any step count."""
    return estimator_class(**{"iterations": 10, "dtype": "float64", "gain": 0.05} | params)


@pytest.mark.parametrize(
    "params", [{}, {"optimizer": "adam", "batch_size": 2}, {"early_stopping": True}], ids=str
)
@given(problems(), hidden_layers, seeds)
def test_stacked_member_equals_network_trained_separately(params, problem, hidden, seed):
    committee = make_model(hidden=hidden, members=3, seed=seed, **params)
    committee.fit(problem.X, problem.values)
    for member_seed, vote in zip(committee.seeds_, committee.votes(problem.X_test)):
        single_network = make_model(MLP, hidden=hidden, seed=member_seed, **params)
        single_network.fit(problem.X, problem.values)
        assert_allclose(vote, single_network.predict(problem.X_test), atol=1e-6)


@given(problems())
def test_mean_vote_and_internal_error_match_literal_equations(problem):
    committee = make_model().fit(problem.X, problem.values)
    X = problem.X_test
    votes = committee.votes(X).T
    assert_allclose(committee.predict(X), [literal.mean_vote(v) for v in votes])
    assert_allclose(committee.internal_error(X), [literal.internal_error(v) for v in votes])


@given(problems())
def test_probabilities_sum_to_1_and_equal_mean_vote(problem):
    committee = make_model(mode="probabilistic").fit(problem.X, problem.labels)
    p = committee.predict_proba(problem.X_test)
    assert (p >= 0).all()
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(p, committee.votes(problem.X_test).mean(axis=0))
    assert_array_equal(committee.predict(problem.X_test), p.argmax(axis=1))


@given(problems(), seeds)
def test_seed_is_reproducible_and_adjacent_seeds_share_no_member(problem, seed):
    first, repeated, other = (
        make_model(seed=s, batch_size=2).fit(problem.X, problem.values).weights_
        for s in (seed, seed, seed + 1)
    )
    assert_array_equal(first, repeated)
    assert len(np.unique([*first, *other], axis=0)) == 20


@pytest.mark.parametrize("optimizer", ["momentum", "adam"])
def test_fit_is_independent_of_thread_count(optimizer, set_cpu_count):
    X, y, _, _ = make_easy_problem(samples=2000)
    weight = np.random.default_rng(0).random((7, 2000, 1))
    models = []
    for cpu_count in 1, 3:
        set_cpu_count(cpu_count)
        committee = make_model(hidden=(9,), members=7, optimizer=optimizer, batch_size=1500)
        models.append(committee.fit(X, y, weight))
    assert_allclose(models[0].weights_, models[1].weights_)
    assert_allclose(models[0].train_error_, models[1].train_error_)


@parametrize_modes
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("optimizer", ["momentum", "adam", "rprop"])
def test_every_activation_and_optimizer_generalizes_on_easy_problem(mode, activation, optimizer):
    committee = Committee(mode=mode, activation=activation, optimizer=optimizer, iterations=300)
    unseen = make_easy_problem(seed=1)
    assert (
        committee.fit(EASY.X, EASY.get_targets(mode)).score(unseen.X, unseen.get_targets(mode))
        > 0.98
    )


parametrize_architectures = pytest.mark.parametrize(
    ("hidden", "copy_count"), [((100,), 1), ((300,), 1), ((100, 100), 1), ((), 250), ((5, 5), 250)]
)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
@pytest.mark.parametrize("optimizer", ["momentum", "rprop"])
@parametrize_architectures
def test_default_gain_converges_for_wide_layers_and_correlated_inputs(
    hidden, copy_count, optimizer, activation
):
    X = np.tile(EASY.X, copy_count)
    net = MLP(hidden, optimizer=optimizer, activation=activation, iterations=300)
    assert net.fit(X, EASY.values).score(X, EASY.values) > 0.97


@parametrize_architectures
def test_default_gain_converges_with_relu(hidden, copy_count):
    X = np.tile(EASY.X, copy_count)
    # Three members, since in a narrow network too many units may be inactive for every sample.
    committee = Committee(hidden, 3, activation="relu", iterations=300)
    assert committee.fit(X, EASY.values).score(X, EASY.values) > 0.97


def test_default_gain_is_0_2_for_paper_architecture():
    X = np.random.default_rng(0).normal(size=(90, 50))
    default, explicit = (make_model(gain=gain).fit(X, EASY.values) for gain in (None, 0.2))
    assert_array_equal(default.weights_, explicit.weights_)


def test_hidden_layer_learns_xor():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    xor = [False, True, True, False]
    assert Committee(hidden=(5,), mode="probabilistic").fit(X, xor).predict(X).tolist() == xor


def test_outputs_are_scaled_independently():
    y = np.c_[EASY.values * 1e-17, 5000 - 1e3 * EASY.values]
    committee = Committee(iterations=300).fit(EASY.X, y)
    assert committee.votes(EASY.X).shape == (10, 90, 2)
    assert committee.score(EASY.X, y) > 0.98


def test_constant_target_is_predicted_exactly():
    assert_allclose(make_model().fit(EASY.X, np.full(90, 1e-17)).predict(EASY.X_test), 1e-17)


def test_constant_training_feature_is_ignored():
    committee = make_model().fit(np.c_[EASY.X, np.full(90, 0.1)], EASY.values)
    original, shifted = (committee.predict(np.c_[EASY.X_test, np.full(90, c)]) for c in (0.1, 50))
    assert_array_equal(original, shifted)


@pytest.mark.parametrize(("whiten", "ratio"), [(0, 100), (0.5, 10), (1, 1)])
def test_whiten_sets_ratio_of_input_standard_deviations(whiten, ratio):
    X = np.array([[100.0, 1], [-100, -1]]) + 7
    x = scale_columns(X, make_model(whiten=whiten).fit(X, [0, 1]).x_scale_, float).T
    assert_allclose(x[0], ratio * x[1])
    assert_allclose(np.mean(x**2), 1)


def test_error_curves_match_predictions_and_test_set_does_not_affect_training():
    X, y = EASY.X, EASY.values
    unseen = make_easy_problem(samples=30, seed=1)
    with_test_set = make_model(iterations=11).fit(X, y, test=(unseen.X, unseen.values))
    after_ten_steps = make_model(iterations=10).fit(X, y)
    curves = {"train_error_": EASY, "test_error_": unseen}
    for curve, data in curves.items():
        error = ((after_ten_steps.votes(data.X) - data.values) ** 2).mean(axis=1) / (2 * y.var())
        assert_allclose(getattr(with_test_set, curve)[10], error)
    assert after_ten_steps.test_error_ is None


def test_integer_sample_weight_equals_repeated_samples():
    X = EASY.X
    y = EASY.values + np.sin(np.arange(90))
    counts = np.arange(90) % 3
    linear_model = Committee(hidden=(), members=1, iterations=400, dtype="float64")
    weighted = linear_model.fit(X, y, sample_weight=counts).predict(EASY.X_test)
    repeated = linear_model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(EASY.X_test)
    assert_allclose(weighted, repeated, atol=1e-6)


def test_fit_is_invariant_to_sample_weight_scale():
    weighted = make_model().fit(EASY.X, EASY.values, sample_weight=np.full(90, 1e3))
    assert_allclose(weighted.weights_, make_model().fit(EASY.X, EASY.values).weights_)


@pytest.mark.parametrize(("optimizer", "size"), [("momentum", 300), ("adam", 128)])
def test_default_batch_size_is_full_set_for_momentum_and_128_for_adam(optimizer, size):
    X, y, _, _ = make_easy_problem(samples=300)
    default, explicit = (
        make_model(optimizer=optimizer, batch_size=n).fit(X, y) for n in (None, size)
    )
    assert_array_equal(default.weights_, explicit.weights_)


def test_sample_weight_may_differ_by_member_and_output():
    y = np.c_[np.arange(4), 10 * np.arange(4)]
    weight = np.eye(4)[[[0, 1], [2, 3]]].mT  # each output of each member sees one sample
    committee = Committee(hidden=(), members=2).fit(np.zeros((4, 1)), y, weight)
    assert_allclose(committee.votes([[0]])[:, 0], [[0, 10], [2, 30]], atol=1e-3)


def test_decay_on_linear_network_equals_ridge_regression():
    x, t = ((v - v.mean(axis=0)) / v.std(axis=0) for v in (EASY.X, EASY.values))
    net = MLP(hidden=(), iterations=400, decay=0.1, input_decay=[0, 2], dtype="float64").fit(x, t)
    ridge = np.linalg.solve(x.T @ x / 90 + np.diag([0.1, 2.1]), x.T @ t / 90)
    assert_allclose(net.weights_[0], [*ridge, 0], atol=1e-6)


def test_input_decay_applies_only_to_first_layer_weights_of_that_input():
    X = np.random.default_rng(0).normal(size=(90, 2))
    net = MLP(input_decay=[5, 0], activation="tanh", gain=0.02).fit(X, X.sum(axis=1))
    assert net.network_.activation == TANH
    first_layer = mlp.layers(net.network_, net.weights_)[0]
    decayed_norm, undecayed_norm = np.linalg.norm(first_layer.W[0], axis=0)
    assert decayed_norm < undecayed_norm / 10
    # The predictions are correct only if the later layers have no decay and can compensate.
    assert_allclose(net.predict([[-1, 1], [1, 1], [1, -1]]), [0, 2, 0], atol=0.1)


def test_prediction_is_finite_far_outside_training_range():
    assert np.isfinite(Committee(iterations=1).fit(EASY.X, EASY.values).predict(EASY.X * 1e9)).all()


def test_decay_does_not_apply_to_biases():
    net = MLP(mode="probabilistic", decay=1).fit(np.arange(4)[:, None], list("aaab"))
    assert_allclose(net.predict_proba([[0]]), [[0.75, 0.25]], atol=1e-3)


def test_huber_loss_is_robust_to_wrong_labels():
    corrupted_targets = np.where(np.arange(90) % 10 == 0, 20, EASY.values)
    net = MLP(optimizer="adam", loss="huber", iterations=400).fit(EASY.X, corrupted_targets)
    assert net.score(EASY.X, EASY.values) > 0.98


@pytest.mark.parametrize("iterations", [2, 40, 1000])
@pytest.mark.parametrize("gain", [30, 1e30])
def test_divergence_error_reports_gain(gain, iterations):
    committee = Committee(iterations=iterations, gain=gain)
    with pytest.raises(training.DivergenceError, match="diverged: gain=.* is too high"):
        committee.fit(EASY.X, EASY.values)


def test_one_diverging_member_raises_divergence_error():
    X = np.r_[np.zeros(99), 1][:, None]
    weight = np.ones((2, 100, 1))
    weight[1, 99] = 1e3  # the outlier dominates the second member's error, with a high curvature
    with pytest.raises(training.DivergenceError):
        Committee(hidden=(), members=2).fit(X, X, weight)


def test_training_is_cancelled_when_another_thread_fails(monkeypatch):
    monkeypatch.setattr(training, "is_cancelled", lambda: True)
    with pytest.raises(ValueError, match="cancelled"):
        make_model(iterations=10**9).fit(EASY.X, EASY.values)


def test_float32_is_the_default_and_agrees_with_float64():
    single = Committee(iterations=50)
    double = Committee(iterations=50, dtype="float64")
    predictions = [
        model.fit(EASY.X, EASY.values).predict(EASY.X_test) for model in (single, double)
    ]
    assert (single.weights_.dtype, double.weights_.dtype) == ("float32", "float64")
    assert_allclose(*predictions, atol=1e-4)


@pytest.mark.parametrize(
    "params",
    [
        {"mode": "fuzzy"}, {"optimizer": "sgd"}, {"activation": "elu"}, {"loss": "hinge"},
        {"members": 0}, {"iterations": 1e3}, {"batch_size": 0}, {"hidden": 5}, {"hidden": (5, 0)},
        {"gain": 0}, {"momentum": 1}, {"decay": -1}, {"input_decay": [1, 2, 3]}, {"dtype": "int8"},
        {"output": "softmax"}, {"validation_fraction": 1}, {"n_iter_no_change": 0},
        {"early_stopping": "no"}, {"optimizer": 3}, {"optimizer": Momentum}, {"optimizer": dict},
        {"batch_size": 9, "optimizer": "rprop"}, {"gain": 0.1, "optimizer": Rprop},
    ],
    ids=str,
)  # fmt: skip
def test_invalid_parameter_error_names_parameter(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        Committee(**params).fit(EASY.X, EASY.values)


@pytest.mark.parametrize(
    ("fit_params", "message"),
    [
        ({"sample_weight": np.ones(3)}, r"sample_weight must have shape .* got \(3,\)"),
        ({"sample_weight": np.ones((2, 90, 1)) * [[[1]], [[0]]]}, "all zero for member 1"),
        ({"test": (EASY.X[:, :1], EASY.X)}, "test set has the wrong shape"),
        ({"test": (EASY.X, EASY.values)}, "test set has the wrong shape"),
    ],
)
def test_invalid_sample_weight_or_test_set_raises(fit_params, message):
    with pytest.raises(ValueError, match=message):
        make_model(members=2).fit(EASY.X, EASY.X, **fit_params)


def test_internal_error_of_single_network_raises():
    with pytest.raises(ValueError, match="members >= 2, got 1"):
        make_model(MLP).fit(EASY.X, EASY.values).internal_error(EASY.X)


@parametrize_modes
@pytest.mark.parametrize("optimizer", ["momentum", "adam"])
def test_sigmoid_outputs_generalize_and_are_bounded(mode, optimizer):
    committee = Committee(mode=mode, optimizer=optimizer, iterations=300, output="sigmoid")
    unseen = make_easy_problem(seed=1)
    y = EASY.get_targets(mode)
    assert committee.fit(EASY.X, y).score(unseen.X, unseen.get_targets(mode)) > 0.98
    committee.weights_ *= 1e4  # saturates every output
    bounds = [0, 1] if mode == "probabilistic" else [y.min(), y.max()] + np.ptp(y) / np.r_[-8, 8]
    assert_allclose(np.percentile(committee.votes(EASY.X), [0, 100]), bounds, atol=1e-9)


def test_sigmoid_output_gradient_matches_finite_differences():
    network = make_model(output="sigmoid").fit(EASY.X, EASY.values).network_
    assert gradient_check(loss=network.loss) < 1e-6


def test_custom_activation_and_loss_match_built_in_equivalents():
    def compute_doubled_loss(z, t, sample_weight):
        return losses.squared(z, t, 2 * sample_weight)

    pair = (lambda z: np.tanh(z), lambda a: 1 - a * a)
    custom = make_model(activation=pair, loss=compute_doubled_loss, gain=0.025)
    custom.fit(EASY.X, EASY.values)
    built_in = make_model(activation="tanh").fit(EASY.X, EASY.values)
    assert_allclose(custom.votes(EASY.X_test), built_in.votes(EASY.X_test))
    assert gradient_check(activation=pair, loss=compute_doubled_loss) < 1e-6


def test_fitted_gain_attribute_reproduces_default_fit():
    default = MLP((300,), iterations=5).fit(EASY.X, EASY.values)
    explicit = MLP((300,), iterations=5, gain=default.gain_).fit(EASY.X, EASY.values)
    assert default.gain is None
    assert default.gain_ < 0.2
    assert_array_equal(default.weights_, explicit.weights_)


def test_default_gain_is_3_2_with_sigmoid_outputs():
    assert MLP(iterations=1, output="sigmoid").fit(EASY.X, EASY.values).gain_ == pytest.approx(3.2)


def test_probabilities_are_finite_when_every_sigmoid_output_is_0():
    net = MLP((), "probabilistic", iterations=1, output="sigmoid").fit(EASY.X, EASY.labels)
    net.weights_[:] = [0, 0, -1e3] * 3
    assert_allclose(net.predict_proba(EASY.X), 1 / 3)


def test_momentum_parameter_affects_adam():
    models = (make_model(optimizer="adam", momentum=m).fit(EASY.X, EASY.values) for m in (0.5, 0.9))
    assert not np.allclose(*(model.weights_ for model in models))


def test_negative_custom_loss_trains_classifier_without_divergence_error():
    def compute_offset_loss(z, t, sample_weight):
        error, delta = losses.squared(z, t, sample_weight)
        return error - 100, delta

    net = MLP(mode="probabilistic", loss=compute_offset_loss).fit(EASY.X, EASY.labels)
    assert net.train_error_.max() < -90
    assert net.score(EASY.X, EASY.labels) > 0.9


def test_zero_weight_output_does_not_affect_other_outputs():
    y = np.c_[EASY.values, EASY.values]
    weight = np.tile([1, 0], (90, 1))
    weighted, unweighted = (
        make_model(MLP, hidden=()).fit(EASY.X, y, w).predict(EASY.X_test) for w in (weight, None)
    )
    assert_allclose(weighted[:, 0], unweighted[:, 0])


class PresetMomentum(Momentum):
    def __init__(self):
        super().__init__(0.05, 0.9)


@pytest.mark.parametrize(
    "optimizer",
    [PresetMomentum, PresetMomentum(), lambda: Momentum(0.05, 0.9)],
    ids=["class", "instance", "factory"],
)
def test_custom_optimizer_is_used_and_reset_for_each_fit(optimizer):
    built_in = make_model().fit(EASY.X, EASY.values)
    committee = make_model(optimizer=optimizer, gain=None)
    for _ in range(2):
        assert_array_equal(committee.fit(EASY.X, EASY.values).weights_, built_in.weights_)


def test_custom_optimizer_receives_all_members_on_multiple_cpus(set_cpu_count):
    shapes = []

    class ZeroStepOptimizer:
        def step(self, g):
            shapes.append(g.shape)
            return np.zeros(g.shape)  # float64

    set_cpu_count(3)
    X, y, _, _ = make_easy_problem(samples=2000)
    committee = Committee(optimizer=ZeroStepOptimizer, iterations=2).fit(X, y)
    assert shapes == [committee.weights_.shape] * 2
    assert committee.weights_.dtype == np.float32


def test_ascending_custom_optimizer_raises_divergence_error():
    with pytest.raises(training.DivergenceError, match="oppose the gradient"):
        Committee(optimizer=Momentum(-0.1, 0.9)).fit(EASY.X, EASY.values)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_rprop_has_lower_error_after_150_steps_than_momentum_after_1000(activation):
    stars = load_miles_dataset()
    params = {"activation": activation, "whiten": 0.3}
    momentum = Committee(**params).fit(stars.X, stars.y)
    rprop = Committee(optimizer="rprop", iterations=150, **params).fit(stars.X, stars.y)
    assert rprop.train_error_[-1].mean() < momentum.train_error_[-1].mean()
