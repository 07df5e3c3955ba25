"""The PNN and PCA against SciPy and scikit-learn. Every time includes fitting."""

from functools import partial

import numpy as np

import minispec

from .harness import Job, Row, agree
from .samples import make_noisy_flux, make_pca_coefficients, spectra

CACHE_CHUNK_SIZE = 200  # samples whose distance matrix fits in the CPU cache
MEMORY_CHUNK_SIZE = 5000  # samples whose distance matrix fits in memory


def predict_with_cdist(patterns, labels, X, sigma):
    """Return PNN probabilities (samples, classes) from SciPy's `cdist`, in cache-sized chunks."""
    from scipy.spatial.distance import cdist

    order = np.argsort(labels, kind="stable")
    _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    patterns = patterns[order]
    chunks = []
    for start in range(0, len(X), CACHE_CHUNK_SIZE):
        # In place: P holds the squared distances, then the exponents, then the Parzen windows.
        P = cdist(X[start : start + CACHE_CHUNK_SIZE], patterns, "sqeuclidean")
        P -= P.min(axis=1, keepdims=True)
        P *= -0.5 / sigma**2
        np.exp(P, out=P)
        S = np.add.reduceat(P, starts, axis=1) / counts
        chunks.append(S / S.sum(axis=1, keepdims=True))
    return np.concatenate(chunks)


def predict_with_logsumexp(patterns, labels, X, sigma):
    """Return PNN probabilities (samples, classes) the usual way: a `logsumexp` for each class."""
    from scipy.spatial.distance import cdist
    from scipy.special import logsumexp, softmax

    class_masks = [labels == k for k in np.unique(labels)]
    chunks = []
    for start in range(0, len(X), MEMORY_CHUNK_SIZE):
        X_chunk = X[start : start + MEMORY_CHUNK_SIZE]
        log_p = cdist(X_chunk, patterns, "sqeuclidean") / (-2 * sigma**2)
        log_s = [logsumexp(log_p[:, mask], axis=1) - np.log(mask.sum()) for mask in class_masks]
        chunks.append(softmax(np.transpose(log_s), axis=1))
    return np.concatenate(chunks)


def predict_with_kernel_density(patterns, labels, X, sigma):
    """Return PNN probabilities (samples, classes) from one scikit-learn KernelDensity per class."""
    from scipy.special import softmax
    from sklearn.neighbors import KernelDensity

    densities = [
        KernelDensity(bandwidth=sigma).fit(patterns[labels == k]) for k in np.unique(labels)
    ]
    log_s = np.array([density.score_samples(X) for density in densities])  # (classes, samples)
    return softmax(log_s.T, axis=1)


def compare_pnn_with_peers(run, label, patterns, labels, X, sigma, peers, rounds):
    """Yield a Row for minispec's PNN against each of `peers`, then float32 against float64."""

    def predict_with_minispec(dtype):
        return minispec.PNN(sigma, dtype=dtype).fit(patterns, labels).predict_proba(X)

    if not run.can_use_peer("sklearn"):
        peers = {}
    functions = {dtype: partial(predict_with_minispec, dtype) for dtype in ("float64", "float32")}
    for peer, predict in peers.items():
        functions[peer] = partial(predict, patterns, labels, X, sigma)
    times, probabilities = run.race(functions, rounds, budget=2)
    for peer in peers:
        check = agree(probabilities["float64"], probabilities[peer], 1e-6, "probabilities")
        yield Row(f"{label}, float64", times["float64"], peer, times[peer], check)
    check = agree(probabilities["float32"], probabilities["float64"], 1e-2, "probabilities")
    yield Row(f"{label}, float32", times["float32"], "itself in float64", times["float64"], check)


def benchmark_pnn(run):
    """Time the PNN at the size of Bazarghan's data set, and at the size of a survey."""
    flux, _ = spectra(158 + 1959, 561)
    yield from compare_pnn_with_peers(
        run,
        "PNN, 1959 × 158 × 561",
        patterns=flux[:158],
        labels=np.arange(158),
        X=flux[158:],
        sigma=0.5,
        peers={"SciPy `cdist`": predict_with_cdist, "`KernelDensity`": predict_with_kernel_density},
        rounds=7,
    )
    coefficients, spt = make_pca_coefficients(run.size(55_000, 5_200), 26)
    yield from compare_pnn_with_peers(
        run,
        "PNN, 50,000 × 5,000 × 26",
        patterns=coefficients[:5000],
        labels=np.round(spt[:5000]),
        X=coefficients[5000:],
        sigma=0.3,
        peers={
            "SciPy `cdist`": predict_with_cdist,
            "`cdist` and `logsumexp`": predict_with_logsumexp,
        },
        rounds=5,
    )


def compute_minispec_eigenvalues(X):
    return minispec.PCA(25).fit(X).eigenvalues_


def compute_sklearn_eigenvalues(X, solver):
    from sklearn.decomposition import PCA

    return PCA(25, svd_solver=solver, random_state=0).fit(X).explained_variance_


def benchmark_pca(run):
    """Time PCA against the fastest scikit-learn solver, in float64 and in float32."""
    solvers = ["covariance_eigh", "randomized", "arpack"] if run.can_use_peer("sklearn") else []
    count = run.size(5144, 900)
    line_spectra, _ = spectra(count, 820)
    # Noise raises the discarded eigenvalues, which slows an iterative eigensolver.
    noisy_flux = make_noisy_flux(count, np.linspace(3802, 5186, 820), snr_range=(10, 30))
    data_sets = {
        "float64": line_spectra,
        "float32": line_spectra.astype(np.float32),
        "with the continuum at S/N 10-30, float64": noisy_flux.astype(float),
    }
    for label, X in data_sets.items():
        functions = {"minispec": partial(compute_minispec_eigenvalues, X)}
        for solver in solvers:
            functions[solver] = partial(compute_sklearn_eigenvalues, X, solver)
        times, eigenvalues = run.race(functions, budget=2)
        row = Row(f"PCA, 5144 × 820, 25 components, {label}", times["minispec"])
        if solvers:
            fastest = min(solvers, key=times.get)
            row.peer = f"scikit-learn's fastest, `{fastest}`"
            row.peer_seconds = times[fastest]
            ratio = eigenvalues["minispec"] / eigenvalues[fastest]
            row.check = agree(ratio, 1, 0.05, "eigenvalue ratios")
        yield row


# A plain function can be added here too: its command-line name is then its own name.
JOBS = (
    Job("pnn", benchmark_pnn),
    Job("pca", benchmark_pca),
)
