"""The Committee and MLP estimators, which wrap ../mlp.py and ../committee.py."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...parallel import get_thread_count, map_blocks, map_threaded, one_blas_thread
from .. import checks, committee, input_gradients, losses, mlp
from ..activations import sigmoid, sigmoid_derivative
from ..arrays import AnyArray, FloatArray
from ..optimizers import Adam, Momentum, Optimizer
from . import settings
from .allocator import keep_freed_memory
from .base import Predictor, require_probabilistic_mode
from .samples import Samples, normalize_sample_weight, split_train_validation
from .scaling import compute_sigmoid_scale, compute_standard_scale, scale_columns
from .training import Callback, TrainedMember, TrainingMonitor, Validation, stack_error_curves
from .warm_start import ErrorCurves, PreviousFit

MIN_ELEMENTS_PER_THREAD = 30_000  # in a layer's output; with fewer, threads mostly wait for the GIL
MIN_UNBUFFERED_BATCH_SIZE = 512  # samples
PREDICTION_BLOCK_SIZE = 4096  # samples
GRADIENT_BLOCK_SIZE = 256  # samples
MIN_SIGMOID_OUTPUT = 1e-16  # for extreme inputs, every class's output could underflow to 0


@dataclass(eq=False)
class Committee(Predictor):
    """An ensemble of multi-layer perceptrons that differ in their initial weights.

    The inputs and targets are scaled internally, so they may be in any unit.

    Parameters
    ----------
    hidden : sequence of int, default=(5, 5)
        The number of units in each hidden layer.
    members : int, default=10
        The number of networks.
    mode : {"continuous", "probabilistic"}, default="continuous"
        Regression or classification.
    optimizer : {"momentum", "rprop", "adam"}, callable or object, default="momentum"
        "momentum" is the paper's rule. A custom optimizer is an object with a method `step(g)`, as
        in learn/optimizers.py, which is copied, or a class or function that returns a new one.
    iterations : int, default=1000
        The number of training steps.
    seed : int, default=0
        The seed from which each member's seed is derived.
    gain : float, optional
        The learning rate, for "momentum" and "adam" only: Rprop adapts its own step sizes. The
        default is at most 0.2 for momentum (3.2 with sigmoid outputs), and 0.02 for Adam.
    momentum : float, default=0.9
        The momentum, or Adam's β1, in [0, 1).
    batch_size : int, optional
        Samples per step. The default is 128 for Adam, and otherwise all the samples.
    activation : {"sigmoid", "tanh", "relu"} or pair of callables, default="sigmoid"
        The hidden units' activation. A pair is `(f(z), derivative(a))`, where a = f(z).
    loss : {"squared", "huber"} or callable, default="squared"
        "huber" is the robust pseudo-Huber loss. A callable has the signature of those in
        learn/losses.py. For classification with linear outputs, both names select cross-entropy.
    decay : float, default=0.0
        The weight decay. It does not apply to the biases.
    input_decay : array-like of shape (features,), optional
        Additional weight decay on the weights from each input.
    whiten : float, default=1.0
        1 scales all inputs to the same standard deviation, and 0 keeps their ratios.
    dtype : {"float32", "float64"}, default="float32"
        The precision of the weights and of the training.
    output : {"linear", "sigmoid"}, default="linear"
        The output units' activation. For classification, a softmax follows linear outputs.
    early_stopping : bool, default=False
        Whether each member holds out its own validation set, and keeps the weights with the lowest
        error on it.
    validation_fraction : float, default=0.1
        The fraction of the samples, or of the groups, that early stopping holds out.
    n_iter_no_change : int, default=100
        The number of epochs without improvement after which early stopping stops a member.
    callback : callable, optional
        `callback(step, weights, loss)` is called before each step, with the number of steps so far,
        the weights (members, n_weights) and each member's loss (members,) on that step's batch.
        Returning True stops the training. With a callback, the training runs on one thread.
    warm_start : bool, default=False
        Whether `fit` continues from the previous fit. It keeps the weights, the scaling of X and y
        and the classes, and extends the error curves. The optimizer starts anew.

    Attributes
    ----------
    weights_ : ndarray of shape (members, n_weights)
        `mlp.layers(network_, weights_)` unpacks them into each layer's W and b.
    network_ : mlp.Network
        The architecture.
    out_activation_ : {"linear", "sigmoid", "softmax"}
        The function that is applied to the last layer.
    classes_ : ndarray of shape (classes,)
        The labels, in probabilistic mode.
    gain_ : float
        The gain that was used; NaN for a custom optimizer.
    seeds_ : list of int
        Each member's seed. An MLP with one of these seeds reproduces that member.
    train_error_, test_error_ : ndarray of shape (steps, members)
        The loss on the scaled targets, NaN after a member has stopped. `test_error_` is None
        without a test set.
    validation_error_ : ndarray of shape (epochs, members)
        The same on each member's validation set; None without early stopping.
    """

    hidden: Sequence[int] = (5, 5)
    members: int = 10
    mode: str = "continuous"
    optimizer: settings.OptimizerLike = "momentum"
    iterations: int = 1000
    seed: int = 0
    gain: float | None = None
    momentum: float = 0.9
    batch_size: int | None = None
    activation: settings.ActivationLike = "sigmoid"
    loss: str | losses.Loss = "squared"
    decay: float = 0.0
    input_decay: ArrayLike | None = None
    whiten: float = 1.0
    dtype: DTypeLike = "float32"
    output: str = "linear"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 100
    callback: Callback | None = None
    warm_start: bool = False

    _STATE_AXES = dict(
        weights_="members weights",
        x_scale_="offset_and_scale features",
        y_scale_="offset_and_scale outputs",
        classes_="outputs",
        flat_="",
        gain_="",
    )

    @one_blas_thread()
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        test: tuple[ArrayLike, ArrayLike] | None = None,
        groups: ArrayLike | None = None,
    ) -> Committee:
        """Train all members.

        Parameters
        ----------
        X : array-like of shape (samples, features)
        y : array-like of shape (samples,) or, in continuous mode, (samples, outputs)
        sample_weight : array-like, optional
            Of shape (samples,), (samples, outputs) or (members, samples, outputs).
        test : pair (X, y), optional
            A test set whose error is recorded in `test_error_`. It does not affect the training.
        groups : array-like of shape (samples,), optional
            Early stopping keeps samples with the same value, such as the spectra of one star, on
            the same side of the validation split.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter or an input is invalid.
        DivergenceError
            If the training diverges. It is a ValueError.
        """
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return self._fit(X, y, sample_weight, test, groups, previous=None)
        self._validate_samples(X)
        # Fit a copy, so that an error or an interrupt does not discard the earlier training.
        continued = copy(self)._fit(X, y, sample_weight, test, groups, self._get_previous_fit())
        vars(self).update(vars(continued))
        return self

    def votes(self, X: ArrayLike) -> FloatArray:
        """Compute each member's prediction.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (members, samples) or (members, samples, outputs or classes)
            Values in the unit of y or, in probabilistic mode, the output for each class.
        """
        X = self._validate_samples(X)

        def predict_block(rows: slice) -> FloatArray:
            return self._run_forward_pass(X[rows], self.weights_)[-1].transpose(2, 0, 1)

        offset, scale = self.y_scale_
        scaled_votes = map_blocks(predict_block, len(X), PREDICTION_BLOCK_SIZE).swapaxes(0, 1)
        votes: FloatArray = offset + scale * scaled_votes  # (members, samples, outputs)
        if self.flat_ and self.mode == "continuous":  # y was one-dimensional
            return votes[..., 0]
        return votes

    def predict(self, X: ArrayLike) -> AnyArray:
        """Predict the mean vote or, in probabilistic mode, the most probable class.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples,) or (samples, outputs)
        """
        if self.mode == "continuous":
            return committee.mean_vote(self.votes(X))
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    @require_probabilistic_mode
    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Predict class probabilities. Available only in probabilistic mode.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples, classes)
            The columns are in the order of `classes_`.
        """
        return committee.class_probabilities(self.votes(X))

    def internal_error(self, X: ArrayLike) -> FloatArray:
        """Compute σ_int, the standard deviation of the members' votes.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples,) or (samples, outputs or classes)
            In the unit of the votes.

        Raises
        ------
        ValueError
            If the committee has only one member.
        """
        if self.members < 2:
            raise ValueError(f"internal_error requires members >= 2, got {self.members}")
        return committee.internal_error(self.votes(X))

    def compute_activations(self, X: ArrayLike) -> list[FloatArray]:
        """Compute the output of every unit.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        list of ndarray of shape (members, samples, units)
            One array for each hidden layer, and then one for the output layer. That holds the
            votes, in continuous mode on the scale of the internally scaled targets.
        """
        X = self._validate_samples(X)
        with one_blas_thread():
            _, *activations = self._run_forward_pass(X, self.weights_)
        return [a.mT for a in activations]

    def compute_input_gradients(self, X: ArrayLike) -> FloatArray:
        """Compute the gradient of `predict` or, in probabilistic mode, `predict_proba`.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples, features) or (samples, outputs or classes, features)
            The shape of the prediction, and then the features. The unit is that of y, or
            probability, per unit of X.
        """
        X = self._validate_samples(X)
        scaled_gradients = map_blocks(
            lambda rows: self._compute_scaled_gradients(X[rows]), len(X), GRADIENT_BLOCK_SIZE
        )
        _, x_scale = self.x_scale_
        _, y_scale = self.y_scale_
        x_scale = np.where(x_scale > 0, x_scale, np.inf)  # a constant feature is ignored
        gradients: FloatArray = scaled_gradients * y_scale[:, None] / x_scale
        if self.flat_ and self.mode == "continuous":  # y was one-dimensional
            return gradients[:, 0]
        return gradients

    def _run_forward_pass(self, X: FloatArray, weights: FloatArray) -> list[FloatArray]:
        """Return `mlp.forward` of X after scaling, with `out_activation_` applied in float64."""
        x = scale_columns(X, self.x_scale_, weights.dtype).T
        layers = mlp.layers(self.network_, weights)
        *activations, z = mlp.forward(layers, x, self.network_.activation.f)
        y = z.astype(float)
        if self.out_activation_ == "sigmoid":
            y = np.maximum(sigmoid(y), MIN_SIGMOID_OUTPUT)
        elif self.out_activation_ == "softmax":
            y = np.exp(losses.log_softmax(y))
        return [*activations, y]

    def _compute_scaled_gradients(self, X: FloatArray) -> FloatArray:
        """Return ∂(scaled prediction)/∂(scaled X), of shape (samples, outputs, features)."""
        weights = self.weights_.astype(float)
        layers = mlp.layers(self.network_, weights)
        activations = self._run_forward_pass(X, weights)
        votes = activations[-1]
        derivative = self.network_.activation.derivative
        gradients = []
        for output_index in range(self.network_.sizes[-1]):
            delta = self._differentiate_prediction(votes, output_index)
            gradient = input_gradients.backpropagate_to_inputs(
                layers, activations, delta, derivative
            )
            gradients.append(gradient.T)
        return np.stack(gradients, axis=1)

    def _differentiate_prediction(self, votes: FloatArray, output_index: int) -> FloatArray:
        """Return one output's ∂(scaled prediction)/∂z, from votes (members, outputs, samples)."""
        if self.mode == "continuous":
            gradient = input_gradients.differentiate_mean_vote(votes, output_index)
        else:
            gradient = input_gradients.differentiate_class_probability(votes, output_index)
        if self.out_activation_ == "softmax":
            return input_gradients.backpropagate_softmax(votes, gradient)
        if self.out_activation_ == "sigmoid":
            return np.where(votes > MIN_SIGMOID_OUTPUT, gradient * sigmoid_derivative(votes), 0)
        return gradient

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        test: tuple[ArrayLike, ArrayLike] | None,
        groups: ArrayLike | None,
        previous: PreviousFit | None,
    ) -> Committee:
        """Train from random weights or, for a warm start, from `previous`."""
        X = self._begin_fit(X, min_samples=2)
        targets = self._encode_targets(y, len(X))
        group_indices = checks.encode_groups(groups, len(X))
        self.x_scale_ = compute_standard_scale(X, self.whiten)
        self.y_scale_ = self._compute_target_scale(targets)
        self._build_network(X.shape[1], self.y_scale_.shape[1])
        if previous is not None:
            previous.require_same_structure(self._get_structure())
            self.x_scale_ = previous.x_scale
            self.y_scale_ = previous.y_scale
        samples = self._prepare_samples(X, y, sample_weight)
        test_batch = None
        if test is not None:
            test_batch = mlp.as_batch(*self._prepare_samples(*test))
        self.gain_ = self._select_gain(samples.X)

        validation_samples = None
        if self.early_stopping:
            labels = targets[:, 0] if self.mode == "probabilistic" else np.zeros(len(X), int)
            samples, validation_samples = split_train_validation(
                samples, group_indices, labels, self.validation_fraction, self.seeds_
            )

        keep_freed_memory()
        train_partition = partial(
            self._train_members, samples, validation_samples, test_batch, previous
        )
        members: list[TrainedMember] = []
        for trained_members in map_threaded(train_partition, self._partition_members(len(X))):
            members += trained_members
        self.weights_ = np.array([member.weights for member in members], samples.X.dtype)
        curves = ErrorCurves(
            train=stack_error_curves([member.train_error for member in members]),
            test=stack_error_curves([member.test_error for member in members]),
            validation=stack_error_curves([member.validation_error for member in members]),
        )
        if previous is not None:
            curves = previous.extend_curves(curves)
        self.train_error_: Any = curves.train
        self.test_error_ = curves.test
        self.validation_error_ = curves.validation
        self.n_features_in_ = X.shape[1]
        return self

    def _get_structure(self) -> dict[str, Any]:
        """Return what a warm start cannot change, by the names that its error message uses."""
        classes = getattr(self, "classes_", None)
        return {
            "classes": None if classes is None else classes.tolist(),
            "layer sizes": tuple(map(int, self.network_.sizes)),
            "number of members": len(self.seeds_),
            "output activation": self.out_activation_,
        }

    def _get_previous_fit(self) -> PreviousFit:
        """Return what a warm start continues from. `from_state` restores no error curves."""
        names = ("train_error_", "test_error_", "validation_error_")
        curves = ErrorCurves._make(getattr(self, name, None) for name in names)
        structure = self._get_structure()
        return PreviousFit(self.weights_, self.x_scale_, self.y_scale_, curves, structure)

    def _partition_members(self, sample_count: int) -> list[slice]:
        """Return the members that each thread trains. Custom code receives all at once."""
        max_layer_size = max(self.network_.sizes[1:])
        element_count = self.members * self._resolve_batch_size(sample_count) * max_layer_size
        max_useful_threads = max(element_count // MIN_ELEMENTS_PER_THREAD, 1)
        thread_count = min(self.members, get_thread_count(), max_useful_threads)
        if not isinstance(self.optimizer, str) or self.callback is not None:
            thread_count = 1
        bounds = [self.members * index // thread_count for index in range(thread_count + 1)]
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    def _train_members(
        self,
        samples: Samples,
        validation_samples: Samples | None,
        test_batch: mlp.Batch | None,
        previous: PreviousFit | None,
        members: slice,
    ) -> list[TrainedMember]:
        """Train a slice of the members, with early stopping if there are `validation_samples`."""
        network = self.network_
        batch_size = self._resolve_batch_size(len(samples.X))
        if previous is None:
            initial_weights = mlp.initial_weights(network, self.seeds_[members])
            first_step = 0
        else:
            initial_weights = previous.weights[members]
            first_step = previous.step_count
        initial_weights = initial_weights.astype(samples.X.dtype)
        # With a fixed seed, every short warm start would train on the same few mini-batches.
        batches = mlp.batches(*samples.select_members(members), batch_size, seed=first_step)
        validation = None
        if validation_samples is not None:
            validation = Validation(
                batch=mlp.as_batch(*validation_samples.select_members(members)),
                steps_per_epoch=len(samples.X) // batch_size,
                n_iter_no_change=self.n_iter_no_change,
            )
        divergence_hint = self._format_divergence_hint()
        monitor = TrainingMonitor(
            network,
            initial_weights,
            divergence_hint,
            test_batch,
            validation,
            self.callback,
            first_step,
        )
        optimizer = self._create_optimizer()
        decay = self._build_weight_decay(initial_weights)
        with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported as divergence
            if batch_size >= MIN_UNBUFFERED_BATCH_SIZE:
                # NumPy copies rows into a buffer to broadcast, which pays only for short rows.
                np.setbufsize(256)  # errstate restores it
            weights, _ = mlp.train(
                network, initial_weights, batches, optimizer, self.iterations, decay, monitor
            )
            final_error = mlp.compute_loss(network, weights, next(batches))
            monitor.check_divergence(final_error)
            return monitor.collect_members(weights)

    def _create_optimizer(self) -> Optimizer:
        """Return a new optimizer, in its initial state."""
        if not isinstance(self.optimizer, str):
            return settings.create_custom_optimizer(self.optimizer)
        if self.optimizer == "rprop":
            return settings.create_tuned_rprop(self.network_)
        if self.optimizer == "adam":
            return Adam(self.gain_, float(self.momentum), self.iterations)
        return Momentum(self.gain_, float(self.momentum))

    def _select_gain(self, X: FloatArray) -> float:
        """Return the gain for scaled X (samples, features), or NaN for a custom optimizer."""
        if not isinstance(self.optimizer, str):
            return np.nan
        if self.gain is not None:
            return float(self.gain)
        gain = settings.DEFAULT_GAINS[self.optimizer]
        if self.optimizer == "momentum":
            gain = min(gain, settings.estimate_max_stable_gain(self.network_, X))
            if self.output == "sigmoid":
                gain *= settings.SIGMOID_OUTPUT_GAIN
        return gain

    def _format_divergence_hint(self) -> str:
        """Return the remedy that a DivergenceError suggests."""
        if isinstance(self.optimizer, str):
            return f"gain={self.gain_:g} is too high, try {self.gain_ / 10:g}"
        return "reduce the optimizer's step size, and check that its steps oppose the gradient"

    def _resolve_batch_size(self, sample_count: int) -> int:
        """Return the number of samples per training step."""
        default = settings.ADAM_BATCH_SIZE if self.optimizer == "adam" else sample_count
        batch_size = min(self.batch_size or default, sample_count)
        if self.optimizer == "rprop" and batch_size != sample_count:
            raise ValueError(
                f"batch_size must be None for optimizer='rprop', which requires all {sample_count} "
                f"samples in every step, got {self.batch_size}"
            )
        return batch_size

    def _compute_target_scale(self, targets: AnyArray) -> FloatArray:
        """Return the offset and scale (2, outputs) that map the network's outputs to targets."""
        if self.mode == "probabilistic":  # one output per class, with targets of 0 and 1
            class_count = len(self.classes_)
            return np.array([np.zeros(class_count), np.ones(class_count)])
        if self.output == "sigmoid":
            return compute_sigmoid_scale(targets)
        return compute_standard_scale(targets)

    def _prepare_samples(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Samples:
        """Validate and scale a training or test set."""
        self._require_same_columns(X)
        dtype = checks.as_float_dtype(self.dtype)
        is_continuous = self.mode == "continuous"
        X = checks.as_sample_matrix(X)
        y = checks.as_float_array("y", y) if is_continuous else checks.as_label_array(y)
        feature_count = self.network_.sizes[0]
        column_count = self.network_.sizes[-1] if is_continuous else 1
        is_valid_y = y.shape[:1] == (len(X),) and y.size == len(X) * column_count
        # Only a test set can fail here, because the network's sizes come from the training set.
        if X.shape[1] != feature_count or not is_valid_y:
            raise ValueError(
                f"the test set has the wrong shape: expected X (samples, {feature_count}) and "
                f"y (samples, {column_count}), got X {X.shape} and y {y.shape}"
            )
        T = y.reshape(len(X), column_count)
        if not is_continuous:
            T = self._encode_one_hot(T)
        weights = self._validate_sample_weight(sample_weight, len(X), column_count)
        return Samples(
            X=scale_columns(X, self.x_scale_, dtype),
            T=scale_columns(T, self.y_scale_, dtype),
            sample_weight=normalize_sample_weight(weights, dtype),
        )

    def _encode_one_hot(self, labels: AnyArray) -> AnyArray:
        """Return the mask (samples, classes) of each of the labels (samples, 1) in `classes_`."""
        one_hot: AnyArray = self.classes_ == labels
        is_unknown = ~one_hot.any(axis=1)
        if is_unknown.any():  # their targets would be all 0, and so would their loss
            unknown_labels = dict.fromkeys(map(repr, labels[is_unknown, 0].tolist()))
            raise ValueError(
                f"the test set has labels that are absent from y: {', '.join(unknown_labels)}. "
                f"The classes are {self.classes_.tolist()}"
            )
        return one_hot

    def _validate_sample_weight(
        self, sample_weight: ArrayLike | None, sample_count: int, column_count: int
    ) -> FloatArray:
        """Return `sample_weight` with shape (members or 1, samples, columns of y or 1)."""
        weights = checks.as_sample_weight(sample_weight, sample_count)
        input_shape = weights.shape
        if weights.ndim == 1:
            weights = weights[:, None]  # the same for every column
        weights = np.array(weights, ndmin=3, copy=None)  # prepends the member axis if it is missing
        valid_shapes = [(m, sample_count, c) for m in (1, self.members) for c in (1, column_count)]
        if weights.shape not in valid_shapes:
            raise ValueError(
                f"sample_weight must have shape ({sample_count},), ({sample_count}, {column_count})"
                f" or ({self.members}, {sample_count}, {column_count}), got {input_shape}"
            )
        has_weight = weights.any(axis=(1, 2))
        if not has_weight.all():
            raise ValueError(f"sample_weight is all zero for member {has_weight.argmin()}")
        return weights

    def _build_weight_decay(self, weights: FloatArray) -> FloatArray | None:
        """Return each weight's decay (1, n_weights), 0 for the biases, or None if all are 0."""
        decay = np.zeros_like(weights[:1])
        # These are views, so adding to them fills in `decay`.
        layer_decays = [layer.W for layer in mlp.layers(self.network_, decay)]
        for layer_decay in layer_decays:
            layer_decay += self.decay
        if self.input_decay is not None:
            layer_decays[0] += self._validate_input_decay()
        return decay if decay.any() else None

    def _validate_input_decay(self) -> FloatArray:
        """Return `input_decay` as a non-negative array of shape () or (features,)."""
        input_decay = checks.as_float_array("input_decay", self.input_decay)
        expected_shape = (self.network_.sizes[0],)
        if input_decay.shape not in ((), expected_shape):
            raise ValueError(
                f"input_decay must have shape {expected_shape}, got {input_decay.shape}"
            )
        if (input_decay < 0).any():
            raise ValueError(f"input_decay must be >= 0, got a minimum of {input_decay.min():g}")
        return input_decay

    def _validate_params(self) -> None:
        """Raise ValueError for an invalid constructor parameter."""
        if isinstance(self.optimizer, str):
            checks.require_choice(
                "optimizer", self.optimizer, settings.DEFAULT_GAINS, "a custom optimizer"
            )
        if self.gain is not None and self.optimizer not in ("momentum", "adam"):
            raise ValueError(
                f"gain must be None unless optimizer is 'momentum' or 'adam', got {self.gain}"
            )
        checks.require_choice("output", self.output, ("linear", "sigmoid"))
        checks.require_choice("early_stopping", self.early_stopping, (False, True))
        checks.require_choice("warm_start", self.warm_start, (False, True))
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be callable or None, got {self.callback!r}")
        checks.require_count("members", self.members)
        checks.require_count("iterations", self.iterations)
        checks.require_count("n_iter_no_change", self.n_iter_no_change)
        if self.batch_size is not None:
            checks.require_count("batch_size", self.batch_size)
        if np.ndim(self.hidden) != 1:
            raise ValueError(
                f"hidden must be a sequence of layer sizes, such as (5, 5), got {self.hidden!r}"
            )
        for index, layer_size in enumerate(self.hidden):
            checks.require_count(f"hidden[{index}]", layer_size)
        # The comparisons are negated so that they also reject NaN.
        if self.gain is not None and not self.gain > 0:
            raise ValueError(f"gain must be positive, got {self.gain}")
        if not 0 <= self.momentum < 1:
            raise ValueError(f"momentum must be in [0, 1), got {self.momentum}")
        if not self.decay >= 0:
            raise ValueError(f"decay must be >= 0, got {self.decay}")
        fraction = self.validation_fraction
        if not (isinstance(fraction, Real) and 0 < fraction < 1):
            raise ValueError(f"validation_fraction must be in (0, 1), got {fraction!r}")

    def _build_network(self, input_count: int, output_count: int) -> None:
        """Validate the parameters, and set `network_`, `out_activation_` and `seeds_`."""
        self._validate_params()
        sizes = (input_count, *self.hidden, output_count)
        network = settings.create_network(sizes, self.activation, self.loss)
        if self.output == "sigmoid":
            network = network._replace(loss=partial(losses.of_sigmoid, network.loss))
        elif self.mode == "probabilistic" and not callable(self.loss):
            network = network._replace(loss=losses.cross_entropy)
        self.network_ = network
        has_softmax = self.mode == "probabilistic" and self.output == "linear"
        self.out_activation_ = "softmax" if has_softmax else self.output
        self.seeds_ = committee.member_seeds(self.seed, self.members)

    def _get_stored_params(self) -> dict[str, Any]:
        params = self.get_params()
        del params["callback"]  # it observes the training, and is no part of the model
        if not self.warm_start:  # so that the keys of a model file do not change
            del params["warm_start"]
        return params

    def _restore_derived_attributes(self, axis_lengths: dict[str, int]) -> None:
        self._build_network(axis_lengths["features"], axis_lengths["outputs"])
        expected_shape = (self.members, self.network_.n_weights)
        if self.weights_.shape != expected_shape:
            raise ValueError(
                f"weights_ must have shape {expected_shape}, got {self.weights_.shape}"
            )
        row_count = axis_lengths["offset_and_scale"]
        if row_count != 2:
            raise ValueError(f"x_scale_ and y_scale_ must have 2 rows, got {row_count}")


@dataclass(eq=False)
class MLP(Committee):
    """A single multi-layer perceptron: a committee with one member.

    The parameters and attributes are those of `Committee`, except for `members`.
    """

    members: int = field(default=1, init=False, repr=False)
