"""The autograder behind mark.py: test runner, failure explanations, subprocess and CSV report."""

import sys
from pathlib import Path

ASSIGNMENTS = ("pca", "backpropagation", "committee", "pnn", "classifier")
ASSIGNMENT_DIRECTORY = Path(__file__).resolve().parents[1]
PROPERTY_TEST_DIRECTORY = ASSIGNMENT_DIRECTORY / "property_tests"

# The property tests import `checking` and `strategies` as top-level modules. Under pytest, the
# `pythonpath` setting in setup.cfg does the same as this line.
sys.path.append(str(PROPERTY_TEST_DIRECTORY))
