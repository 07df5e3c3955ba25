"""Access to the directory of independent libraries that the accuracy benchmarks evaluate on."""

import argparse
import csv
from pathlib import Path

import numpy as np

import minispec
from minispec.classifier.model import load_bundle


def parse_directory(argv, description):
    """Parse a command line whose only argument is the data directory, and return that Path."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("directory", type=Path)
    return parser.parse_args(argv).directory


def get_library_path(directory, name):
    """Return the path of the batch file of the library `name`, such as "indous"."""
    return directory / "libraries" / f"{name}.npz"


def load_library(directory, name):
    """Read the library `name` from the data directory."""
    return minispec.read_library(get_library_path(directory, name))


def load_peer_stars(directory, name):
    """Return the stars of the library `name` that are in peer_types.csv, and their CSV rows."""
    with (directory / "peer_types.csv").open(newline="") as file:
        peer_rows = [row for row in csv.DictReader(file) if row["library"] == name]
    library = load_library(directory, name)
    names_and_types = list(zip(library.name, library.sptype))
    indices = [names_and_types.index((row["name"], row["catalogue"])) for row in peer_rows]
    return library.select(indices), peer_rows


def load_peculiarities(directory):
    """Return the peculiarity of each star in libraries/peculiar.csv, by name."""
    with (directory / "libraries" / "peculiar.csv").open(newline="") as file:
        return {row["name"]: row["peculiarity"] for row in csv.DictReader(file)}


def is_in_training_set(library):
    """Return a mask (stars,) of the stars that the bundled model was trained on."""
    return np.isin(library.star, load_bundle().model.stars.star)
