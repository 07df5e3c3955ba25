"""Mutants: typical wrong solutions, each a file of learn/solutions/ with one substring replaced."""

from typing import NamedTuple


class Mutant(NamedTuple):
    """A text replacement in a solution, and the property test that must then fail."""

    test_keyword: str  # a substring of the name of exactly one test function
    original: str
    replacement: str


PCA = {
    "divides by n": Mutant("descending_order", "(len(centred) - 1)", "len(centred)"),
    "ascending order": Mutant("descending_order", "eigenvalues[::-1]", "eigenvalues"),
    "negative λ": Mutant("nonnegative", "np.maximum(eigenvalues[::-1], 0)", "eigenvalues[::-1]"),
    "columns as rows": Mutant("leading_eigenvectors", "eigenvectors.T", "eigenvectors"),
    "unsorted eigenvectors": Mutant(
        "leading_eigenvectors", "eigenvectors.T[::-1]", "eigenvectors.T"
    ),
    "abs instead of sign flip": Mutant(
        "leading_eigenvectors", "row *= np.sign(row[np.abs(row).argmax()])", "row[:] = abs(row)"
    ),
    "unnormalized eigenvectors": Mutant("orthonormal", "np.sign(row[np.abs(row).argmax()])", "2"),
    "sign from first element": Mutant("largest_element", "np.abs(row).argmax()", "0"),
    "total of kept eigenvalues": Mutant(
        "total_variance", "eigenvalues.sum()", "eigenvalues[:count].sum()"
    ),
    "adds a ridge term": Mutant("flux_scale", "eigh(S)", "eigh(S + 1e-14 * np.eye(len(S)))"),
    "subtracts mean of x": Mutant("given_mean", "(x - mean)", "(x - x.mean(axis=0))"),
    "centers in place": Mutant("given_mean", "(x - mean)", "np.subtract(x, mean, out=x)"),
    "uses last components": Mutant("equation_3", "u[: a.shape[1]]", "u[-a.shape[1] :]"),
    "R relative to kept eigenvalues": Mutant("percentage", "/ total", "/ eigenvalues.sum()"),
    "E relative to y": Mutant("equation_6", "np.nansum(x,", "np.nansum(y + 0 * x,"),
    "E relative to |x|": Mutant("equation_6", "np.nansum(x,", "np.nansum(abs(x),"),
    "ignores prior": Mutant("regularized", "np.diag(prior)", "1e-12 * np.eye(len(u))"),
    "prior added to every element": Mutant("regularized", "np.diag(prior)", "prior"),
    "weights as a mask": Mutant("regularized", "centred, weights):", "centred, weights > 0):"),
    "adds epsilon to total": Mutant("percentage", "/ total", "/ (total + 1e-30)"),
    "adds epsilon to Σ x": Mutant(
        "equation_6", "np.nansum(x, axis=1)", "(np.nansum(x, axis=1) + 1e-12)"
    ),
    "adds epsilon to prior": Mutant("regularized", "np.diag(prior)", "np.diag(prior + 1e-12)"),
    "loops over spectra and pixels": Mutant(
        "vectorized", "centred.T @ centred", "np.sum([[v * x for v in x] for x in centred], axis=0)"
    ),
}

BACKPROPAGATION = {
    "inf / inf": Mutant("saturates", "1 / (1 + np.exp(-z))", "np.exp(z) / (1 + np.exp(z))"),
    "clips z": Mutant("logistic", "np.exp(-z)", "np.exp(-z.clip(-10, 10))"),
    "applies sigmoid twice": Mutant(
        "sigmoid_derivative", "a * (1 - a)", "sigmoid(a) * (1 - sigmoid(a))"
    ),
    "omits factor 1/2": Mutant("weighted_sum", "(1, 2)) / 2", "(1, 2))"),
    "sums over members": Mutant("weighted_sum", "axis=(1, 2)", "axis=(0, 2)"),
    "δ omits sample_weight": Mutant("weighted_sum", "2, sample_weight * (z - t)", "2, z - t"),
    "δ uses first member's sample_weight": Mutant(
        "weighted_sum", "2, sample_weight * (z - t)", "2, sample_weight[0, 0] * (z - t)"
    ),
    "applies f to last layer": Mutant("forward_matches", "l < len(parameters) - 1", "True"),
    "hard-coded sigmoid": Mutant("forward_matches", "z = f(z)", "z = sigmoid(z)"),
    "discards return value of f": Mutant("forward_matches", "z = f(z)", "f(z)"),
    "omits bias": Mutant("forward_matches", "activations[l] + b", "activations[l]"),
    "omits x": Mutant("forward_matches", "return activations", "return activations[1:]"),
    "reversed layer order": Mutant("worked_example", "gradients[::-1]", "gradients"),
    "drops last axis of ∂E/∂b": Mutant("worked_example", "axis=2, keepdims=True", "axis=2"),
    "averages ∂E/∂W over samples": Mutant(
        "literal_gradient", "delta @ a.mT", "delta @ a.mT / a.shape[-1]"
    ),
    "averages ∂E/∂b over samples": Mutant("literal_gradient", "delta.sum(", "delta.mean("),
    "modifies b in place": Mutant(
        "literal_gradient", "W, _ = parameters[l]", "W, b = parameters[l]; b *= 0"
    ),
    "hard-coded sigmoid derivative": Mutant(
        "literal_gradient", "* derivative(", "* sigmoid_derivative("
    ),
    "damped gradient": Mutant("decayed", "-self.gain * g", "-self.gain * (1 - self.momentum) * g"),
    "state in class attribute": Mutant("independent_state", "self.velocity", "Momentum.velocity"),
    "modifies weights in place": Mutant("with_momentum", "weights.copy()", "weights"),
    "one iteration too few": Mutant("with_momentum", "range(iterations)", "range(iterations - 1)"),
    "reuses first batch": Mutant(
        "next_batch", "= next(steps)", "= (x, t, sample_weight) if errors else next(steps)"
    ),
    "reuses first sample_weight": Mutant(
        "next_batch",
        "x, t, sample_weight = next(steps)",
        "x, t, new_weight = next(steps); sample_weight = sample_weight if errors else new_weight",
    ),
    "skips batches": Mutant("next_batch", "= next(steps)", "= next(steps); next(steps)"),
    "converts steps to list": Mutant("next_batch", "= next(steps)", "= list(steps)[0]"),
    "repeats first error": Mutant("next_batch", "append(error)", "append([*errors, error][0])"),
    "records error after step": Mutant(
        "next_batch",
        "append(error)",
        "append(network.loss(forward(parameters, x, f)[-1], t, sample_weight)[0])",
    ),
    "hard-coded squared loss": Mutant("next_batch", "network.loss(", "squared("),
    "hard-coded optimizer": Mutant("next_batch", "optimizer.step(g)", "-optimizer.gain * g"),
    "clips the gradient": Mutant("decayed", "gain * g", "gain * g.clip(-100, 100)"),
    "loops over samples": Mutant(
        "vectorized",
        "delta @ a.mT",
        "sum(delta[..., [s]] @ a[..., [s]].mT for s in range(a.shape[-1]))",
    ),
    "loops over weights": Mutant(
        "vectorized", "gain * g", "gain * np.array([[value for value in row] for row in g])"
    ),
}

RANDOM_SEEDS = "np.random.default_rng(seed).integers(2**62, size=members - 1)"
COMMITTEE = {
    "seed + l": Mutant("disjoint", RANDOM_SEEDS, "range(seed + 1, seed + members)"),
    "seed + 2 l": Mutant("disjoint", RANDOM_SEEDS, "range(seed + 2, seed + 2 * members, 2)"),
    "unseeded generator": Mutant("deterministic", "default_rng(seed)", "default_rng()"),
    "median": Mutant("mean_vote", "np.mean(votes", "np.median(votes"),
    "divides by L": Mutant("equation_1", "ddof=1", "ddof=0"),
    "absolute residuals": Mutant("central_68", "percentile(residuals", "percentile(abs(residuals)"),
    "2 outside square root": Mutant(
        "equation_2", "np.sqrt(2 * len(residuals))", "(2 * len(residuals) ** 0.5)"
    ),
    "no maximum subtracted": Mutant("extreme_logits", "z - z.max(axis=1, keepdims=True)", "z"),
    "subtracts global maximum": Mutant("extreme_logits", "z.max(axis=1, keepdims=True)", "z.max()"),
    "subtracts maximum over members": Mutant(
        "extreme_logits", "z.max(axis=1, keepdims=True)", "z.max(axis=(0, 1), keepdims=True)"
    ),
    "log of 0": Mutant(
        "extreme_logits",
        "z - np.log(np.exp(z).sum(axis=1, keepdims=True))",
        "np.log(np.exp(z) / np.exp(z).sum(axis=1, keepdims=True))",
    ),
    "adds epsilon to p": Mutant(
        "extreme_logits",
        "z - np.log(np.exp(z).sum(axis=1, keepdims=True))",
        "np.log(np.exp(z) / np.exp(z).sum(axis=1, keepdims=True) + 1e-300)",
    ),
    "log p from underflowed p": Mutant(
        "misclassification", "log_p = log_softmax(z)", "log_p = np.log(np.exp(log_softmax(z)))"
    ),
    "hard targets": Mutant(
        "weighted_sum", "sample_weight * t * log_p", "sample_weight * (t == t.max(axis=0)) * log_p"
    ),
    "normalizes each member": Mutant(
        "summed_outputs", "votes.sum(axis=0)", "sum(votes / votes.sum(axis=2)[..., None])"
    ),
    "transposed": Mutant(
        "confusion", "(true == i) & (predicted == j)", "(true == j) & (predicted == i)"
    ),
    "sorted classes": Mutant("confusion", "in classes]", "in sorted(classes)]"),
    "adds epsilon to variance": Mutant(
        "equation_1", "np.std(votes, axis=0, ddof=1)", "(votes.var(0, ddof=1) + 1e-12) ** 0.5"
    ),
    "adds epsilon to sum": Mutant("summed_outputs", "[:, None]", "[:, None].clip(1e-30)"),
}

PNN = {
    "wrong sign of cross term": Mutant("squared_differences", "- 2 * X", "+ 2 * X"),
    "allocates all differences": Mutant(
        "allocate",
        "(X**2).sum(axis=1)[:, None] + squared_norms - 2 * X @ patterns.T",
        "((X[:, None] - patterns) ** 2).sum(axis=2)",
    ),
    "σ instead of σ²": Mutant("equation_1", "sigma**2", "sigma"),
    "subtracts global minimum": Mutant(
        "equation_1", "distance2.min(axis=1)[:, None]", "distance2.min()"
    ),
    "modifies distances in place": Mutant("equation_1", "distance2 = distance2 -", "distance2 -="),
    "clips P": Mutant("underflow", "(2 * sigma**2))", "(2 * sigma**2)).clip(1e-30)"),
    "adds epsilon to σ²": Mutant("underflow", "2 * sigma**2", "2 * sigma**2 + 1e-12"),
    "omits last pattern": Mutant("summation", "len(omega)]", "-1]"),
    "averages per class": Mutant("summation", "@ omega[i:j]", "@ omega[i:j] / (j - i)"),
    "max instead of argmax": Mutant("output_layer", "np.argmax", "np.max"),
    "unnormalized posterior": Mutant("posterior", " / (S @ priors)[:, None]", ""),
    "adds epsilon to denominator": Mutant("posterior", "(S @ priors)", "(S @ priors + 1e-12)"),
    "ω only in numerator": Mutant("nadaraya_watson", "weights.sum(axis=1)", "P.sum(axis=1)"),
    "loops over pairs": Mutant(
        "vectorized", "2 * X @ patterns.T", "2 * np.array([[x @ p for p in patterns] for x in X])"
    ),
}

CLASSIFIER = {
    "centers on the test set": Mutant("features_are", "(X_test, mean,", "(X_test, X_test.mean(0),"),
    "whitens": Mutant("features_are", "eigenvalues.mean()", "eigenvalues"),
    "no intercept": Mutant("intercept", "np.ones(", "np.zeros("),
    "sums over samples": Mutant("training_matches", "1 / n", "1.0"),
    "votes are not in SpT": Mutant("combines", " + y_train.mean()", ""),
    "one member": Mutant("enough", "member_seeds(0, 10)", "member_seeds(0, 1) * 10"),
}

MUTANTS = {
    "pca": PCA,
    "backpropagation": BACKPROPAGATION,
    "committee": COMMITTEE,
    "pnn": PNN,
    "classifier": CLASSIFIER,
}
