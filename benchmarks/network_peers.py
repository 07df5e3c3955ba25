"""The same committee in scikit-learn, PyTorch and JAX, each optimized as far as we could.

Each `build_*_trainer` takes a TrainingTask. It returns a function that trains from the task's
initial weights and returns every member's outputs (members, samples) for `x_test`.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from minispec.learn.estimators.settings import create_tuned_rprop
from minispec.learn.mlp import Network

TUNED_RPROP = create_tuned_rprop(Network((25, 5, 5, 1)))  # the peers use its hyperparameters


@dataclass
class TrainingTask:
    """The scaled float32 data, minispec's initial weights and the hyperparameters for a peer."""

    layers: list  # W (members, units, inputs) and b (members, units, 1) for each layer
    x: np.ndarray  # (inputs, samples)
    t: np.ndarray  # (samples,)
    x_test: np.ndarray  # (inputs, test samples)
    iterations: int
    optimizer: str  # "momentum", "rprop", "adam" or, if the peer supports it, "lbfgs"
    learning_rate: float
    activation: str = "sigmoid"
    batch_indices: np.ndarray | None = None  # sample indices (iterations, batch size), for Adam
    momentum: float = 0.9


class Peer(NamedTuple):
    """A peer implementation: its required package, its builder and the optimizers to try."""

    package: str
    build_trainer: Callable
    optimizers: tuple[str, ...]
    max_steps: int = 1600


def build_sklearn_trainer(task):
    """Train one MLPRegressor per member, sequentially."""
    from sklearn.neural_network import MLPRegressor
    from threadpoolctl import threadpool_limits

    X = np.ascontiguousarray(task.x.T)
    X_test = np.ascontiguousarray(task.x_test.T)

    def build_regressor(member):
        class PreinitializedRegressor(MLPRegressor):
            def _initialize(self, *arguments):
                super()._initialize(*arguments)
                self.coefs_ = [W[member].T.copy() for W, _ in task.layers]
                self.intercepts_ = [b[member, :, 0].copy() for _, b in task.layers]

        return PreinitializedRegressor(
            hidden_layer_sizes=[W.shape[1] for W, _ in task.layers[:-1]],
            activation=task.activation.replace("sigmoid", "logistic"),
            solver=task.optimizer.replace("momentum", "sgd"),
            alpha=0,
            tol=0,
            batch_size=len(X),
            learning_rate_init=task.learning_rate,
            momentum=task.momentum,
            nesterovs_momentum=False,
            max_iter=task.iterations,
            n_iter_no_change=task.iterations,
            shuffle=False,
            random_state=0,
        )

    def train_committee():
        # One BLAS thread: the matrix products are too small to benefit from two.
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore")  # the ConvergenceWarning at max_iter
            first_W, _ = task.layers[0]
            regressors = map(build_regressor, range(len(first_W)))
            return np.array([regressor.fit(X, task.t).predict(X_test) for regressor in regressors])

    return train_committee


def build_pytorch_trainer(task):
    """Train all members at once with batched matrix products. `weights` is [W, b, W, b, ...]."""
    import torch

    x = torch.tensor(task.x)
    t = torch.tensor(task.t)
    x_test = torch.tensor(task.x_test)
    f = getattr(torch, task.activation)

    def compute_outputs(weights, x):
        W, b, *later_layers = weights
        # All members have the same input x, so their first layers are stacked into one matrix.
        z = torch.addmm(b.flatten(0, 1), W.flatten(0, 1), x)
        z = z.unflatten(0, W.shape[:2])  # (members, units, samples)
        for W, b in zip(later_layers[::2], later_layers[1::2]):
            z = torch.baddbmm(b, W, f(z))
        return z[:, 0]

    def build_optimizer(weights):
        if task.optimizer == "momentum":
            return torch.optim.SGD(weights, task.learning_rate, task.momentum, fused=True)
        if task.optimizer == "adam":
            return torch.optim.Adam(weights, task.learning_rate, (task.momentum, 0.99), fused=True)
        rprop = TUNED_RPROP.optimizer
        return torch.optim.Rprop(
            weights,
            rprop.step_size,
            (rprop.decrease_factor, rprop.increase_factor),
            (rprop.min_step_size, rprop.max_step_size),
            foreach=True,
        )

    def train_committee():
        weights = [
            torch.tensor(array, requires_grad=True) for layer in task.layers for array in layer
        ]
        optimizer = build_optimizer(weights)
        for step in range(task.iterations):
            indices = slice(None)
            if task.optimizer == "adam":
                indices = torch.from_numpy(task.batch_indices[step])
                optimizer.param_groups[0]["lr"] = task.learning_rate * (1 - step / task.iterations)
            optimizer.zero_grad()
            residuals = compute_outputs(weights, x[:, indices]) - t[indices]
            loss = residuals.square().mean(1).sum().mul(0.5)
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            return compute_outputs(weights, x_test).numpy()

    return train_committee


def build_jax_trainer(task, compiler_options=None):
    """Train with the whole loop as one JIT-compiled function.

    The first call compiles it. That call is the harness's warm-up round, so it is not timed.
    """
    import jax
    import jax.numpy as jnp

    f = getattr(jax.nn, task.activation)
    optimizers = {"momentum": run_jax_momentum, "rprop": run_jax_rprop, "adam": run_jax_adam}
    run_optimizer = optimizers[task.optimizer]

    def compute_outputs(weights, x):
        W, b = weights[0]
        # All members have the same input x, so their first layers are stacked into one matrix.
        member_count, unit_count, input_count = W.shape
        z = (W.reshape(-1, input_count) @ x).reshape(member_count, unit_count, -1) + b
        for W, b in weights[1:]:
            z = W @ f(z) + b
        return z[:, 0]

    def compute_loss(weights, x, t):
        return 0.5 * jnp.square(compute_outputs(weights, x) - t).mean(1).sum()

    @partial(jax.jit, compiler_options=compiler_options)
    def train_committee(initial_weights, x, t, x_test, batch_indices):
        weights = run_optimizer(task, jax.grad(compute_loss), initial_weights, x, t, batch_indices)
        return compute_outputs(weights, x_test)

    arrays = (task.layers, task.x, task.t, task.x_test, task.batch_indices)
    arguments = jax.tree.map(jnp.asarray, arrays)
    return lambda: np.asarray(train_committee(*arguments))


# The update rules of learn/optimizers.py in JAX. Each returns the trained weights. `jax.tree.map`
# applies a function to every W and b, and `jax.lax.scan` is a loop that carries a state.


def run_jax_momentum(task, compute_gradient, initial_weights, x, t, batch_indices):
    import jax
    import jax.numpy as jnp

    def compute_update(update, g):
        return task.momentum * update - task.learning_rate * g

    def update_state(state, _):
        weights, update = state
        g = compute_gradient(weights, x, t)
        update = jax.tree.map(compute_update, update, g)
        weights = jax.tree.map(jnp.add, weights, update)
        return (weights, update), None

    zeros = jax.tree.map(jnp.zeros_like, initial_weights)
    (weights, _), _ = jax.lax.scan(update_state, (initial_weights, zeros), length=task.iterations)
    return weights


def run_jax_adam(task, compute_gradient, initial_weights, x, t, batch_indices):
    import jax
    import jax.numpy as jnp

    def update_state(state, step_and_indices):
        weights, m, v = state
        step, indices = step_and_indices
        g = compute_gradient(weights, x[:, indices], t[indices])
        m = jax.tree.map(lambda m, g: task.momentum * m + (1 - task.momentum) * g, m, g)
        v = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, v, g)
        learning_rate = task.learning_rate * (1 - (step - 1) / task.iterations)
        learning_rate *= jnp.sqrt(1 - 0.99**step) / (1 - task.momentum**step)  # bias correction
        weights = jax.tree.map(
            lambda w, m, v: w - learning_rate * m / jnp.sqrt(v + 1e-16), weights, m, v
        )
        return (weights, m, v), None

    zeros = jax.tree.map(jnp.zeros_like, initial_weights)
    steps = jnp.arange(1.0, task.iterations + 1)
    initial_state = (initial_weights, zeros, zeros)
    (weights, _, _), _ = jax.lax.scan(update_state, initial_state, (steps, batch_indices))
    return weights


def run_jax_rprop(task, compute_gradient, initial_weights, x, t, batch_indices):
    import jax
    import jax.numpy as jnp

    rprop = TUNED_RPROP.optimizer

    def adapt_step_size(step_size, sign_product):
        factor = jnp.select(
            [sign_product > 0, sign_product < 0], [rprop.increase_factor, rprop.decrease_factor], 1
        )
        return jnp.clip(step_size * factor, rprop.min_step_size, rprop.max_step_size)

    def mask_flipped_signs(sign, sign_product):
        return jnp.where(sign_product < 0, 0, sign)

    def compute_update(step_size, sign, mean_update):
        return TUNED_RPROP.trend_weight * mean_update - step_size * sign

    def compute_moving_average(mean_update, update):
        return mean_update + (1 - TUNED_RPROP.trend_decay) * (update - mean_update)

    def update_state(state, _):
        weights, step_size, previous_sign, mean_update = state
        sign = jax.tree.map(jnp.sign, compute_gradient(weights, x, t))
        sign_product = jax.tree.map(jnp.multiply, sign, previous_sign)
        step_size = jax.tree.map(adapt_step_size, step_size, sign_product)
        sign = jax.tree.map(mask_flipped_signs, sign, sign_product)
        update = jax.tree.map(compute_update, step_size, sign, mean_update)
        mean_update = jax.tree.map(compute_moving_average, mean_update, update)
        weights = jax.tree.map(jnp.add, weights, update)
        return (weights, step_size, sign, mean_update), None

    zeros = jax.tree.map(jnp.zeros_like, initial_weights)
    initial_step_size = jax.tree.map(lambda zero: zero + rprop.step_size, zeros)
    initial_state = (initial_weights, initial_step_size, zeros, zeros)
    (weights, _, _, _), _ = jax.lax.scan(update_state, initial_state, length=task.iterations)
    return weights


def build_recompiling_jax_trainer(task):
    """Train with JAX and compile on every call, as a script would. Import time is excluded."""
    return lambda: build_jax_trainer(task)()


def build_jax_trainer_without_ynnpack(task):
    """Train with JAX, using only code that XLA generates.

    XLA delegates some operations to the YNNPACK library, which uses AVX-512 regardless of
    XLA_FLAGS. So this is the only JAX peer that is guaranteed to obey --no-avx512.
    """
    return build_jax_trainer(task, {"xla_cpu_experimental_ynn_fusion_type": ""})


PEERS = {
    "scikit-learn": Peer("sklearn", build_sklearn_trainer, ("lbfgs",), max_steps=200),
    "PyTorch": Peer("torch", build_pytorch_trainer, ("adam", "rprop")),
    "JAX, already compiled": Peer("jax", build_jax_trainer, ("adam", "rprop")),
    "JAX, compiled without YNNPACK": Peer(
        "jax", build_jax_trainer_without_ynnpack, ("adam", "rprop")
    ),
    "JAX, compiling too": Peer("jax", build_recompiling_jax_trainer, ("adam", "rprop")),
}
