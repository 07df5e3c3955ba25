"""Retrain the bundled model: `python -m minispec.data.train`."""

import numpy as np

from ..classifier.config import DEFAULT_CONFIG
from ..classifier.model import BUNDLE_PATH, BUNDLE_SCHEMA
from ..classifier.serialization import serialize_attributes
from ..classifier.training.bundle import build_bundle, read_training_libraries
from ..formats.archive import write_arrays
from ..formats.model import VERSION, VERSION_KEY

if __name__ == "__main__":
    copy_factor = DEFAULT_CONFIG.committees.bundled_copy_factor
    bundle = build_bundle(read_training_libraries(), DEFAULT_CONFIG, copy_factor)
    arrays = {VERSION_KEY: np.array(VERSION), **serialize_attributes(bundle, BUNDLE_SCHEMA)}
    write_arrays(BUNDLE_PATH, arrays)  # uncompressed, so that it opens quickly
    print(f"{BUNDLE_PATH}: {BUNDLE_PATH.stat().st_size:,} bytes")
