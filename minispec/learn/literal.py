"""Every equation as plain loops over scalars.

This is the one deliberate duplication in the package. It is a reference implementation, too slow
for real use: the tests compare the vectorized code with it, the tutorials start from it, and the
benchmarks time against it. A function has the name of its vectorized counterpart, if it has one.
"""

import math
from collections.abc import Callable, Hashable, Sequence

type Vector = Sequence[float]
type Matrix = Sequence[Vector]  # a sequence of rows
type Layers = Sequence[tuple[Matrix, Vector]]  # W[unit][input] and b[unit] of each layer
type MutableLayers = list[tuple[list[list[float]], list[float]]]
type FunctionPair = tuple[Callable[[float], float], Callable[[float], float]]  # f(z), derivative(a)
type Activation = str | FunctionPair


def dot(x: Vector, y: Vector) -> float:
    """Σ x_i y_i."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


# Principal components: Bailer-Jones et al. (1998), section 5


def compute_mean_spectrum(X: Matrix) -> Vector:
    """x̄ (N,), the mean of each pixel over the spectra X (n, N)."""
    return [sum(x[i] for x in X) / len(X) for i in range(len(X[0]))]


def covariance(X: Matrix) -> Matrix:
    """S_ij = Σ_p (x_pi - x̄_i)(x_pj - x̄_j) / (n - 1).

    Parameters
    ----------
    X : matrix of shape (n, N)

    Returns
    -------
    S : matrix of shape (N, N)
    """
    mean = compute_mean_spectrum(X)
    pixels = range(len(mean))
    return [
        [sum((x[i] - mean[i]) * (x[j] - mean[j]) for x in X) / (len(X) - 1) for j in pixels]
        for i in pixels
    ]


def leading_eigenpairs(S: Matrix, count: int, iterations: int = 500) -> tuple[Vector, Matrix]:
    """The leading λ (count,) and u (count, N) of S (N, N), by power iteration and deflation."""
    S = [list(row) for row in S]
    pixels = range(len(S))
    eigenvalues = []
    components = []
    for _ in range(count):
        u = [math.sin(i + 1) for i in pixels]  # any vector not orthogonal to the eigenvector
        for _ in range(iterations):
            S_u = [dot(row, u) for row in S]
            eigenvalue = math.sqrt(dot(S_u, S_u))
            u = [value / eigenvalue for value in S_u]
        for i in pixels:
            for j in pixels:
                S[i][j] -= eigenvalue * u[i] * u[j]  # deflation
        eigenvalues.append(eigenvalue)
        components.append(u if max(u, key=abs) > 0 else [-value for value in u])
    return eigenvalues, components


def project(x: Vector, mean: Vector, components: Matrix) -> Vector:
    """a_k = u_k · (x - x̄), for one spectrum x (N,) and components (r, N)."""
    return [dot(u, [x[i] - mean[i] for i in range(len(x))]) for u in components]


def reconstruct(a: Vector, mean: Vector, components: Matrix) -> Vector:
    """y = x̄ + Σ_k a_k u_k, for one spectrum's coefficients a (r,): eq. 3."""
    return [mean[i] + sum(a[k] * components[k][i] for k in range(len(a))) for i in range(len(mean))]


def reconstruction_quality(eigenvalues: Vector, r: int) -> float:
    """R in percent for r components, given all N eigenvalues: eq. 5."""
    return 100 * sum(eigenvalues[:r]) / sum(eigenvalues)


def reconstruction_error(x: Vector, y: Vector) -> float:
    """E in percent, for a spectrum x (N,) and its reconstruction y (N,): eq. 6."""
    return 100 / sum(x) * sum(abs(y[i] - x[i]) for i in range(len(x)))


# Networks and committees: Bailer-Jones et al. (1998), section 4


ACTIVATIONS: dict[str, FunctionPair] = {
    "sigmoid": (lambda z: 1 / (1 + math.exp(-z)), lambda a: a * (1 - a)),
    "tanh": (math.tanh, lambda a: 1 - a * a),
    "relu": (lambda z: max(z, 0.0), lambda a: 1.0 if a > 0 else 0.0),
}


def resolve_activation(activation: Activation) -> FunctionPair:
    """Return the scalar functions (f, derivative) for a name. A pair is returned unchanged."""
    if not isinstance(activation, str):
        return activation
    if activation not in ACTIVATIONS:
        expected = f"a pair (f, derivative) or one of {list(ACTIVATIONS)}"
        raise ValueError(f"activation must be {expected}, got {activation!r}")
    return ACTIVATIONS[activation]


def forward(layers: Layers, x: Vector, activation: Activation = "sigmoid") -> Matrix:
    """Every layer's output for one sample x, starting with x itself. The last layer is linear."""
    f, _ = resolve_activation(activation)
    a = [list(x)]
    for W, b in layers:
        z = [dot(W[j], a[-1]) + b[j] for j in range(len(W))]  # (F)
        is_hidden = len(a) < len(layers)
        a.append([f(value) for value in z] if is_hidden else z)
    return a


def softmax(z: Vector) -> Vector:
    """p_k = exp z_k / Σ exp z."""
    return [math.exp(z_k) / sum(math.exp(z_j) for z_j in z) for z_k in z]


def gradient(
    layers: Layers, X: Matrix, T: Matrix, activation: Activation = "sigmoid", loss: str = "squared"
) -> Layers:
    """Each layer's (∂E/∂W, ∂E/∂b), by backpropagation. The parameters are those of `train`."""
    if loss not in ("squared", "cross-entropy"):
        raise ValueError(f'loss must be "squared" or "cross-entropy", got {loss!r}')
    _, derivative = resolve_activation(activation)
    gradients = _create_zero_layers(layers)
    for x, t in zip(X, T):
        a = forward(layers, x, activation)
        y = a[-1] if loss == "squared" else softmax(a[-1])
        delta = [(y[k] - t[k]) / len(X) for k in range(len(y))]  # (B1)
        for l in reversed(range(len(layers))):
            W, _ = layers[l]
            dW, db = gradients[l]
            inputs = range(len(a[l]))
            for j in range(len(W)):
                db[j] += delta[j]  # (B4)
                for i in inputs:
                    dW[j][i] += delta[j] * a[l][i]  # (B3)
            if l > 0:
                da = [dot([row[i] for row in W], delta) for i in inputs]  # ∂E/∂a = Wᵀ δ
                delta = [da[i] * derivative(a[l][i]) for i in inputs]  # (B2)
    return gradients


def train(
    layers: Layers,
    X: Matrix,
    T: Matrix,
    iterations: int,
    gain: float,
    momentum: float,
    activation: Activation = "sigmoid",
    loss: str = "squared",
) -> Layers:
    """Train one network by gradient descent:  Δw = -gain ∂E/∂w + momentum Δw.

    Parameters
    ----------
    layers : list of (W, b)
        The initial weights (units, inputs) and biases (units,). They are not modified.
    X : matrix of shape (samples, inputs)
    T : matrix of shape (samples, outputs)
    iterations : int
    gain, momentum : float
    activation : {"sigmoid", "tanh", "relu"} or pair (f, derivative) of scalar functions
    loss : {"squared", "cross-entropy"}
        E is its mean over the samples.

    Returns
    -------
    list of (W, b)
    """
    layers = [([list(row) for row in W], list(b)) for W, b in layers]
    changes = _create_zero_layers(layers)
    for _ in range(iterations):
        gradients = gradient(layers, X, T, activation, loss)
        for (W, b), (dW, db), (W_change, b_change) in zip(layers, gradients, changes):
            # Each row of W, and then b, with its gradient and its previous change.
            for w, g, change in zip([*W, b], [*dW, db], [*W_change, b_change]):
                for i in range(len(w)):
                    change[i] = -gain * g[i] + momentum * change[i]
                    w[i] += change[i]
    return layers


def _create_zero_layers(layers: Layers) -> MutableLayers:
    """Return zeros in the shapes of each layer's W and b."""
    return [([[0.0] * len(row) for row in W], [0.0] * len(b)) for W, b in layers]


def mean_vote(votes: Vector) -> float:
    """C̄, the mean of the members' votes (members,) for one spectrum."""
    return sum(votes) / len(votes)


def internal_error(votes: Vector) -> float:
    """σ_int for one spectrum: eq. 1.

    Parameters
    ----------
    votes : vector of shape (members,)

    Returns
    -------
    float
    """
    mean = mean_vote(votes)
    return math.sqrt(sum((vote - mean) ** 2 for vote in votes) / (len(votes) - 1))


# The probabilistic neural network: Bazarghan (2008), section 3


def pattern_neuron(x: Vector, pattern: Vector, sigma: float) -> float:
    """P: eq. 1, as printed. It underflows to 0 for long spectra or small σ.

    Parameters
    ----------
    x, pattern : vector of shape (n,)
    sigma : float
        The window's width, in the unit of x.

    Returns
    -------
    P : float
    """
    distance2 = sum((x[i] - pattern[i]) ** 2 for i in range(len(x)))
    P: float = math.exp(-distance2 / (2 * sigma**2)) / (2 * math.pi * sigma**2) ** (len(x) / 2)
    return P


def summation_layer[Label: Hashable](
    x: Vector, patterns: Matrix, labels: Sequence[Label], sigma: float
) -> dict[Label, float]:
    """S of each class for one sample x (n,), with equal ω: eq. 2."""
    P_by_class: dict[Label, list[float]] = {}
    for pattern, label in zip(patterns, labels):
        P_by_class.setdefault(label, []).append(pattern_neuron(x, pattern, sigma))
    return {label: sum(P) / len(P) for label, P in P_by_class.items()}


def output_layer[Label: Hashable](
    x: Vector, patterns: Matrix, labels: Sequence[Label], sigma: float
) -> Label:
    """C, the class with the largest S for one sample x (n,): eq. 3."""
    S = summation_layer(x, patterns, labels, sigma)
    return max(S, key=lambda label: S[label])


def nadaraya_watson(x: Vector, patterns: Matrix, targets: Vector, sigma: float) -> float:
    """Σ P y / Σ P for one sample x (n,), where y are the patterns' `targets`."""
    P = [pattern_neuron(x, pattern, sigma) for pattern in patterns]
    return dot(P, targets) / sum(P)


# Error metrics


def sigma_68(residuals: Vector) -> float:
    """Half the distance between the 16th and 84th percentiles, by linear interpolation."""
    ordered = sorted(residuals)
    quantiles = []
    for fraction in (0.16, 0.84):
        index = fraction * (len(ordered) - 1)
        lower = ordered[math.floor(index)]
        upper = ordered[math.ceil(index)]
        quantiles.append(lower + (upper - lower) * (index - math.floor(index)))
    return (quantiles[1] - quantiles[0]) / 2


def sigma_rms(residuals: Vector) -> float:
    """√(Σ residual² / M), for M residuals."""
    return math.sqrt(dot(residuals, residuals) / len(residuals))


def sigma_68_error(residuals: Vector) -> float:
    """ε, the uncertainty of σ68: Bailer-Jones's eq. 2."""
    return sigma_68(residuals) / math.sqrt(2 * len(residuals))


def correlation(true: Vector, predicted: Vector) -> float:
    """Bazarghan's r, the linear correlation coefficient."""
    S = covariance(list(zip(true, predicted)))
    return S[0][1] / math.sqrt(S[0][0] * S[1][1])


def scatter(true: Vector, predicted: Vector) -> float:
    """Bazarghan's s, the standard deviation of the residuals."""
    residuals = [[p - t] for t, p in zip(true, predicted)]  # (samples, 1)
    return math.sqrt(covariance(residuals)[0][0])


def confusion_matrix[Label](
    true: Sequence[Label], predicted: Sequence[Label], classes: Sequence[Label]
) -> list[list[int]]:
    """The number of samples for each true class (row) and predicted class (column)."""
    pairs = list(zip(true, predicted))
    return [[pairs.count((row, column)) for column in classes] for row in classes]
