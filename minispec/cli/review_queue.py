"""The order in which `inspect` shows spectra. Only spectra near the current one are in memory."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import groupby
from os.path import realpath

from ..classifier import Result
from ..classifier.config import DEFAULT_CONFIG
from ..classifier.options import Options
from ..classifier.streaming import (
    Chunk,
    Source,
    classify_chunks,
    filter_skipped,
    list_sources,
    read_chunks,
)
from ..formats.directories import InputFile
from ..formats.libraries import read_selected_spectra
from ..spectra.spectrum import Spectrum
from .decisions import ReviewItem, SpectrumKey
from .progress import ProgressReporter

PREFETCH_RADIUS = 500  # queue items, in each direction, that one pass through a file caches
_WITHHELD_ERROR_FACTOR = 3  # the error assumed for a withheld type, in units of the largest allowed
_CLASS_UNCERTAINTY_WEIGHT = 2  # subtypes added for a luminosity class of probability 0


def compute_priority(result: Result) -> float:
    """Return the review priority, in subtypes: type error + flag count + class uncertainty.

    It is 0 for a spectrum with no usable signal.
    """
    if "no_data" in result.flags or "low_signal" in result.flags:
        return 0
    if result.spt_error:
        type_error = result.spt_error
    elif result.mk:  # a kind of star that has no subtype
        type_error = DEFAULT_CONFIG.withholding.max_spt_error
    else:
        type_error = _WITHHELD_ERROR_FACTOR * DEFAULT_CONFIG.withholding.max_spt_error
    class_uncertainty = 1 - (result.luminosity_probability or 1)
    return type_error + len(result.flags) + _CLASS_UNCERTAINTY_WEIGHT * class_uncertainty


class ReviewQueue:
    """`items` has the decided spectra and then the undecided ones, each by descending priority."""

    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        decided_keys: Container[SpectrumKey],
        progress: ProgressReporter,
    ) -> None:
        self.options = options._replace(evidence=True)
        self.cache: dict[ReviewItem, Spectrum] = {}
        priorities = _compute_priorities(paths, options, progress)
        sorted_items = sorted(priorities, key=lambda item: -priorities[item])
        self.items = [item for item in sorted_items if item.key in decided_keys]
        self.items += [item for item in sorted_items if item.key not in decided_keys]

    def classify_item(self, index: int) -> Result:
        """Classify `items[index]` again, this time with the evidence that its plot needs."""
        item = self.items[index]
        if item not in self.cache:
            self._prefetch_spectra(index)
        [result] = classify_chunks([Chunk(item.file, [self.cache[item]])], self.options)
        assert isinstance(result, Result)
        result.name = item.name
        return result

    def _prefetch_spectra(self, index: int) -> None:
        """Cache the items near `index` that are in the same file, and evict distant ones."""
        file = self.items[index].file
        neighbors = self.items[max(index - PREFETCH_RADIUS, 0) : index + PREFETCH_RADIUS]
        requested = {item.key.spectrum_index: item for item in neighbors if item.file == file}
        spectra = read_selected_spectra(file, requested, self.options.reading)
        self.cache = {
            item: self.cache[item]
            for item in neighbors
            if item.spectrum_index is not None and item in self.cache
        }
        for spectrum_index, spectrum in spectra.items():
            self.cache[requested[spectrum_index]] = spectrum


def _compute_priorities(
    paths: Sequence[str], options: Options, progress: ProgressReporter
) -> dict[ReviewItem, float]:
    """Classify every spectrum in `paths`, and return the review priority of each."""
    sources = _deduplicate_sources(list_sources(paths))
    parts = read_chunks(sources, options)
    results = filter_skipped(classify_chunks(parts, options), progress.report_skipped_file)
    priorities = {}
    for file, file_results in groupby(results, lambda result: result.file):
        names = []
        file_priorities = []
        for result in file_results:
            with progress.track_result(result):
                if isinstance(result, Result):
                    names.append(result.name)
                    file_priorities.append(compute_priority(result))
        if not names:
            continue
        real_path = realpath(file)
        for index, name in enumerate(names):
            spectrum_index = index if len(names) > 1 else None
            item = ReviewItem(file, spectrum_index, name, SpectrumKey(real_path, index))
            priorities[item] = file_priorities[index]
    return priorities


def _deduplicate_sources(sources: Iterable[Source]) -> Iterator[Source]:
    """Yield each source once. Files are compared by real path."""
    visited = set()
    for source in sources:
        identity = realpath(source.path) if isinstance(source, InputFile) else source
        if identity not in visited:
            visited.add(identity)
            yield source
