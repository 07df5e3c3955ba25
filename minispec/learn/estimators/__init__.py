"""The estimator classes: input validation, scaling, defaults, threading and serialization."""
