"""Property tests of a committee's seeds, votes, classification loss and error metrics."""

from types import SimpleNamespace

import numpy as np
from checking import same, set_title
from hypothesis import example, given
from hypothesis import strategies as st
from strategies import (
    compute_numerical_gradient,
    generators,
    likelihood_scales,
    loss_arguments,
    scales,
    seeds,
    sizes,
)

from minispec.learn import committee, literal, losses, metrics

PACKAGE = SimpleNamespace(**vars(committee) | vars(losses) | vars(metrics))


@st.composite
def votes(draw):
    """Member outputs, (members, samples) or (members, samples, outputs)."""
    shape = [draw(st.integers(2, 5)), *draw(st.lists(sizes, min_size=1, max_size=2))]
    return draw(generators).normal(draw(st.sampled_from([30, 0])), 2, shape)


@st.composite
def residuals(draw):
    """(M,), from a skewed distribution with a nonzero mean."""
    return draw(generators).exponential(size=draw(st.integers(2, 30))) - 0.5


def compute_literal_cross_entropy(z, t, sample_weight):
    log_p = np.log(np.apply_along_axis(literal.softmax, 1, z))
    return np.array([-np.sum(terms) for terms in sample_weight * t * log_p])


@set_title("a seed gives the same members each time and is the first of them")
@given(seeds, st.integers(1, 20))
def test_member_seeds_are_deterministic_and_start_with_seed(code, seed, members):
    """Draw the other seeds, as non-negative integers, from a generator seeded with `seed`."""
    first_seeds = code.member_seeds(seed, members)
    same("the number of seeds", len(first_seeds), members)
    same("the first seed minus `seed`", int(first_seeds[0]) - seed, 0)
    second_seeds = code.member_seeds(seed, members)
    changed_count = sum(a != b for a, b in zip(first_seeds, second_seeds, strict=True))
    same("the number of seeds that differ on a second call", changed_count, 0)
    is_valid = [isinstance(value, int | np.integer) and value >= 0 for value in first_seeds]
    same("the number of seeds that are non-negative integers", sum(is_valid), members)


@set_title("committees of ten seeds in a row share no member")
@example(seed=2**32 - 1, members=2)
@given(seeds, st.integers(1, 20))
def test_consecutive_seeds_give_disjoint_member_seeds(code, seed, members):
    """With seed + l, consecutive committees share all but one member. Draw the seeds at random.

    Draw them from a range as large as 2**31, or two will be equal by chance.
    """
    distinct_seeds = set()
    for offset in range(10):
        next_seed = (seed + offset) % 2**32  # np.random.seed accepts nothing larger
        distinct_seeds.update(code.member_seeds(next_seed, members))
    same("the number of distinct seeds in ten committees", len(distinct_seeds), 10 * members)


@set_title("the mean vote averages over the members")
@given(votes(), scales)
def test_mean_vote_averages_over_members(code, votes, scale):
    """The members are on axis 0. Keep all the other axes."""
    expected = np.apply_along_axis(literal.mean_vote, 0, scale * votes)
    same("C̄", code.mean_vote(scale * votes), expected, atol=1e-10 * scale)


@set_title("the internal error is equation 1")
@given(votes(), scales)
def test_internal_error_matches_equation_1(code, votes, scale):
    """Divide by L - 1, where np.std divides by L. Each sample has its own σ_int. Add no epsilon."""
    expected = np.apply_along_axis(literal.internal_error, 0, scale * votes)
    same("σ_int", code.internal_error(scale * votes), expected, atol=1e-9 * scale)


@set_title("the squared error is the average members less their disagreement")
@given(votes())
def test_squared_error_obeys_ambiguity_decomposition(code, votes):
    """This test combines two functions: fix the failures above first."""
    L = len(votes)
    target = 29
    ambiguity = np.square(code.internal_error(votes)) * (L - 1) / L
    expected = ((votes - target) ** 2).mean(axis=0) - ambiguity
    same("(C̄ - 29)²", np.subtract(code.mean_vote(votes), target) ** 2, expected, atol=1e-8)


@set_title("sigma 68 is half the width of the central 68 percent")
@given(residuals(), scales)
def test_sigma_68_is_half_width_of_central_68_percent(code, residuals, scale):
    """Take percentiles 16 and 84 of the signed residuals, with np.percentile's interpolation."""
    same("σ68", code.sigma_68(scale * residuals), scale * literal.sigma_68(residuals), atol=0)


@set_title("the error of sigma 68 is equation 2")
@given(residuals(), scales)
def test_sigma_68_error_matches_equation_2(code, residuals, scale):
    """The 2 is inside the square root: √(2M)."""
    expected = scale * literal.sigma_68_error(residuals)
    same("ε", code.sigma_68_error(scale * residuals), expected, atol=0, rtol=1e-10)


@set_title("the log softmax is the log of the literal one")
@given(st.integers(2, 4), sizes, sizes, generators)
def test_log_softmax_matches_log_of_literal_softmax(code, classes, members, samples, rng):
    """The classes are on axis 1. Return log p, not p."""
    z = rng.normal(size=(members, classes, samples))
    same("log p", code.log_softmax(z), np.log(np.apply_along_axis(literal.softmax, 1, z)))


@set_title("the log softmax is finite for huge outputs and huge differences")
def test_log_softmax_is_finite_for_extreme_logits(code):
    """Subtract each sample's maximum z, then use z - log Σ exp z. p itself can underflow to 0."""
    z = np.array([[[1e4, -1e4, 0], [1e4, -1e4, 2000]]])
    log_half = np.log(0.5)
    expected = np.array([[[log_half, log_half, -2000], [log_half, log_half, 0]]])
    same("log p", code.log_softmax(z), expected)
    same("log p", code.log_softmax(z.T), expected.T)  # as three members and one sample


@set_title("the cross entropy is a weighted sum and delta is its derivative")
@given(loss_arguments(min_outputs=2, weight_per_output=False))
def test_cross_entropy_is_weighted_sum_and_delta_is_its_gradient(code, arguments):
    """Sum over classes and samples, not members. t need not be 0 or 1. Weight δ as well as E."""
    z, t, sample_weight = arguments
    error, delta = code.cross_entropy(z, t, sample_weight)
    same("E", error, compute_literal_cross_entropy(z, t, sample_weight))
    expected_delta = compute_numerical_gradient(
        lambda z: compute_literal_cross_entropy(z, t, sample_weight).sum(), z
    )
    same("δ", delta, expected_delta, atol=1e-7)


@set_title("the cross entropy of a sure and wrong answer is finite")
def test_cross_entropy_is_finite_for_confident_misclassification(code):
    """Use log_softmax: here p underflows to 0, and adding an epsilon to it gives the wrong E."""
    z = np.array([[[0.0], [2000.0]]])
    t = np.array([[1.0], [0.0]])
    error, delta = code.cross_entropy(z, t, np.ones((1, 1, 1)))
    same("E", error, [2000])
    same("δ", delta, [[[-1], [1]]])


@set_title("probabilities are the summed outputs scaled to sum to 1")
@given(sizes, sizes, st.integers(2, 4), likelihood_scales, generators)
def test_class_probabilities_are_normalized_summed_outputs(
    code, members, samples, classes, scale, rng
):
    """Sum over the members first, and then normalize. The outputs may be tiny: add no epsilon."""
    votes = scale * rng.uniform(0.01, 1, (members, samples, classes))
    same("P", code.class_probabilities(votes), [row / sum(row) for row in sum(votes)])


@set_title("the confusion matrix counts true classes by row in the order given")
@given(st.sampled_from([["V", "III", "IV"], [5, 3], [4, 0, 2, 9]]), st.integers(1, 20), generators)
def test_confusion_matrix_has_true_classes_as_rows_in_given_order(
    code, class_names, sample_count, rng
):
    """Rows are true classes. Keep the order of `classes`, including those with no samples."""
    classes = np.array(class_names)
    true, predicted = rng.choice(classes, (2, sample_count))
    expected = literal.confusion_matrix(true, predicted, classes)
    same("the counts", code.confusion_matrix(true, predicted, classes), expected)
