"""Preprocessing of spectra to a common resolution, wavelength axis and flux scale.

Every function takes one spectrum (pixels,) or a batch (spectra, pixels). Wavelengths are in Å and
ascending. NaN marks a missing pixel: it remains NaN, and does not propagate to its neighbours.
"""

import numpy as np

from ..learn.arrays import BoolArray, FloatArray, IndexArray
from .kernel import apply_kernel, build_gaussian_kernel

# Detection of fill values: the sentinels that instruments write for a missing measurement.
_MAX_SAMPLED_PIXELS = 64  # the subsample from which the median absolute flux is estimated
_MAX_FLUX_RATIO = 1e9  # a value above this multiple of the median absolute flux is a fill value
_MIN_FLUX_RATIO = 0.01  # a minimum below this multiple of it is a fill value...
_MIN_REPEAT_COUNT = 3  # ...if it occurs at least this many times
_MIN_RUN_LENGTH = 6  # consecutive equal pixels; `_has_run_of_six` hard-codes this value
_COMMON_REPEAT_FRACTION = 0.02  # repeats are common if the runs longer than 1 exceed this fraction
_COMMON_REPEAT_COUNT = 3  # ...and this count
_LONG_RUN_RATIO = 10  # a long run exceeds this multiple of the upper quartile of the run lengths
_JUMP_RATIO = 3.5  # a jump exceeds this multiple of the median flux step between runs

# Rebinning.
_MIN_COVERAGE = 0.499  # fraction of a new bin that needs data: 0.5, less a rounding tolerance
_MAX_GATHERED_PIXELS = 6  # in a bin, up to which they are summed one at a time
_MIN_AXIS_GAP = 5  # Å: a wavelength step is a gap in the axis if it is at least this wide...
_AXIS_GAP_RATIO = 10  # ...and exceeds this multiple of the smaller adjacent step


def nan_median(values: FloatArray) -> FloatArray:
    """Compute the median over the last axis, ignoring NaN; many times faster than np.nanmedian.

    Parameters
    ----------
    values : ndarray of shape (..., n)

    Returns
    -------
    ndarray of shape (...)
        NaN where all n values are NaN.
    """
    length = values.shape[-1]
    sorted_rows = np.sort(values, axis=-1).reshape(-1, length)  # NaN sorts last
    valid_count = np.full(len(sorted_rows), length)
    # A row that is all NaN gives NaN at any index, so it needs no count.
    has_nan = np.isnan(sorted_rows[:, -1]) & ~np.isnan(sorted_rows[:, 0])
    valid_count[has_nan] -= np.isnan(sorted_rows[has_nan]).sum(axis=1)
    rows = np.arange(len(sorted_rows))
    lower_middle = sorted_rows[rows, (valid_count - 1) // 2]
    upper_middle = sorted_rows[rows, valid_count // 2]  # the same element if the count is odd
    median: FloatArray = (lower_middle + upper_middle) / 2
    return median.reshape(values.shape[:-1])


def mask_fill_values(flux: FloatArray) -> FloatArray:
    """Replace fill values, which instruments write for a missing measurement, by NaN.

    A fill value is zero, an extreme magnitude (1e30), a negative or near-zero minimum that occurs
    at least three times (-999), or a constant run that is not due to rounding or oversampling.

    Parameters
    ----------
    flux : ndarray of shape (..., pixels)

    Returns
    -------
    ndarray of shape (..., pixels)
        A copy of `flux` with NaN at the fill values.
    """
    masked = np.where(_is_fill_value(flux), np.nan, flux)
    rows = masked.reshape(-1, flux.shape[-1])
    for row in np.flatnonzero(_has_run_of_six(rows)):
        rows[row, _is_in_fill_run(rows[row])] = np.nan
    return rows.reshape(flux.shape)


def _is_fill_value(flux: FloatArray) -> BoolArray:
    """Return a mask (..., pixels) of zeros, extreme magnitudes and repeated low minima."""
    magnitude = np.abs(flux)
    stride = flux.shape[-1] // _MAX_SAMPLED_PIXELS + 1
    median_magnitude = nan_median(magnitude[..., ::stride])[..., None]
    scale = np.where(median_magnitude > 0, median_magnitude, np.finfo(np.float32).max)
    is_fill: BoolArray = (magnitude == 0) | (magnitude / _MAX_FLUX_RATIO > scale)

    minimum = np.fmin.reduce(flux, axis=-1, keepdims=True)
    has_low_minimum = minimum < _MIN_FLUX_RATIO * median_magnitude  # (..., 1)
    if has_low_minimum.any():
        is_low_minimum = (flux == minimum) & has_low_minimum
        repeat_count = is_low_minimum.sum(axis=-1, keepdims=True)
        is_fill |= is_low_minimum & (repeat_count >= _MIN_REPEAT_COUNT)
    return is_fill


def _has_run_of_six(rows: FloatArray) -> BoolArray:
    """Return a mask (spectra,) of the `rows` (spectra, pixels) with 6 consecutive equal pixels."""
    two_equal = rows[:, 1:] == rows[:, :-1]  # pixels i and i + 1
    three_equal = two_equal[:, 1:] & two_equal[:, :-1]  # pixels i to i + 2
    # The triples that start at i + 3, i + 1 and i overlap, and together cover i to i + 5.
    six_equal = three_equal[:, 3:] & three_equal[:, 1:-2] & three_equal[:, :-3]
    has_run: BoolArray = six_equal.any(axis=1)
    return has_run


def _is_in_fill_run(flux: FloatArray) -> BoolArray:
    """Return a mask (pixels,) of the runs of six or more equal values that are fill values.

    If repeats are common, a run must also be far longer than the others and bounded by jumps,
    since rounded flux changes by small steps. The first and last runs need no jump, because
    interpolation pads a spectrum with its edge value.
    """
    run_starts = np.flatnonzero(np.r_[True, flux[1:] != flux[:-1]])  # (runs,), length 1 included
    run_lengths = np.diff(run_starts, append=len(flux))
    flux_steps = np.abs(np.diff(flux[run_starts]))  # (runs - 1,) between consecutive runs
    is_fill = run_lengths >= _MIN_RUN_LENGTH

    repeat_count = np.count_nonzero(run_lengths > 1)
    repeat_threshold = max(_COMMON_REPEAT_FRACTION * len(run_lengths), _COMMON_REPEAT_COUNT)
    if repeat_count > repeat_threshold and (flux_steps > 0).any():
        is_jump = ~(flux_steps <= _JUMP_RATIO * nan_median(flux_steps))  # a NaN step is a jump
        is_between_jumps = np.ones(len(run_lengths), dtype=bool)
        is_between_jumps[1:-1] = is_jump[:-1] & is_jump[1:]
        is_long = run_lengths > _LONG_RUN_RATIO * np.percentile(run_lengths, 75)
        is_fill &= is_long & is_between_jumps
    return np.repeat(is_fill, run_lengths)


def smooth(
    wavelength: FloatArray, flux: FloatArray, fwhm: float | FloatArray, native_fwhm: float = 0
) -> FloatArray:
    """Degrade spectra to a lower resolution by Gaussian convolution.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        In Å, ascending.
    flux : ndarray of shape (..., pixels)
        NaN where missing.
    fwhm : float or ndarray of shape (pixels,)
        The target resolution in Å.
    native_fwhm : float, default 0
        The resolution of `flux` in Å. Gaussian widths add in quadrature, so the kernel has a
        FWHM of sqrt(fwhm² - native_fwhm²).

    Returns
    -------
    ndarray of shape (..., pixels)
        The smoothed flux; unchanged where `fwhm` does not exceed `native_fwhm`.
    """
    dtype = np.result_type(flux, np.float32)
    return apply_kernel(flux, build_gaussian_kernel(wavelength, fwhm, native_fwhm, dtype))


def bin_edges(wavelength: FloatArray) -> FloatArray:
    """Compute the pixel boundaries, midway between the pixel centres.

    Parameters
    ----------
    wavelength : ndarray of shape (..., pixels)
        The pixel centres in Å, ascending.

    Returns
    -------
    ndarray of shape (..., pixels + 1)
        In Å. The first and last pixels are symmetric about their centres.
    """
    midpoints = (wavelength[..., 1:] + wavelength[..., :-1]) / 2
    first_edge = 2 * wavelength[..., :1] - midpoints[..., :1]
    last_edge = 2 * wavelength[..., -1:] - midpoints[..., -1:]
    return np.concatenate([first_edge, midpoints, last_edge], axis=-1)


def resample(wavelength: FloatArray, flux: FloatArray, new_wavelength: FloatArray) -> FloatArray:
    """Rebin spectra onto a new wavelength axis, conserving flux.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        In Å, ascending.
    flux : ndarray of shape (..., pixels)
        NaN where missing.
    new_wavelength : ndarray of shape (bins,)
        The centres of the new bins in Å, ascending.

    Returns
    -------
    ndarray of shape (..., bins)
        The integral of the flux over each bin, divided by the width that has data. NaN where
        more than half of a bin is missing.
    """
    dtype = np.result_type(flux, np.float32)
    flux = _mask_axis_gap_edges(wavelength, flux)
    rebinner = _Rebinner(wavelength, new_wavelength, dtype)

    area = flux * rebinner.pixel_width
    is_missing = np.isnan(flux)
    has_gaps = is_missing.any(axis=-1)  # (...,)
    if not has_gaps.any():
        return rebinner.sum_pixels(area) / rebinner.compute_covered_width(rebinner.pixel_width)

    area[is_missing] = 0
    integral = rebinner.sum_pixels(area)
    mean = integral / rebinner.compute_covered_width(rebinner.pixel_width)
    # The covered width is recomputed only for the spectra that have gaps.
    valid_width = (~is_missing[has_gaps]).astype(dtype)
    valid_width *= rebinner.pixel_width
    mean[has_gaps] = integral[has_gaps] / rebinner.compute_covered_width(valid_width)
    return mean


class _Rebinner:
    """The mapping from the pixels of `wavelength` to the bins of `new_wavelength`."""

    def __init__(self, wavelength: FloatArray, new_wavelength: FloatArray, dtype: np.dtype) -> None:
        edges = bin_edges(wavelength)
        new_edges = bin_edges(new_wavelength)
        self.pixel_width: FloatArray = np.diff(edges).astype(dtype)  # (pixels,) in Å
        self.bin_width = np.diff(new_edges)  # (bins,) in Å

        # For each new edge (bins + 1,): the pixel it lies in, and that pixel's fraction below it.
        position = np.interp(new_edges, edges, np.arange(len(edges)))
        self.edge_pixel = np.minimum(position.astype(np.intp), len(wavelength) - 1)
        self.edge_fraction = (position - self.edge_pixel).astype(dtype)

        self.pixel_count = np.diff(self.edge_pixel)  # (bins,) the whole pixels of each bin

    def sum_pixels(self, values: FloatArray) -> FloatArray:
        """Sum `values` over each bin, weighted by overlap: (..., pixels) -> (..., bins).

        Bin j takes the whole pixels edge_pixel[j]:edge_pixel[j + 1], minus the partial pixel below
        its lower edge, plus the partial pixel below its upper edge.
        """
        whole_sum = self._sum_whole_pixels(values)
        partial_pixels = values.take(self.edge_pixel, axis=-1) * self.edge_fraction
        bin_sum: FloatArray = whole_sum + np.diff(partial_pixels)
        return bin_sum

    def _sum_whole_pixels(self, values: FloatArray) -> FloatArray:
        """Sum the pixels edge_pixel[j]:edge_pixel[j + 1]: (..., pixels) -> (..., bins)."""
        max_count = self.pixel_count.max()
        if max_count > _MAX_GATHERED_PIXELS:
            sums = np.add.reduceat(values, self.edge_pixel, axis=-1)[..., :-1]
            sums[..., self.pixel_count == 0] = 0  # `reduceat` gives one element for an empty sum
            return sums
        # `reduceat` has an overhead for each bin that exceeds the time of a few gathers.
        sums = np.zeros((*values.shape[:-1], len(self.pixel_count)), values.dtype)
        for offset in range(max_count):
            pixels = values.take(self.edge_pixel[:-1] + offset, axis=-1, mode="clip")
            pixels *= (offset < self.pixel_count).astype(values.dtype)
            sums += pixels
        return sums

    def compute_covered_width(self, valid_width: FloatArray) -> FloatArray:
        """Return the Å with data in each bin, NaN if under half: (..., pixels) -> (..., bins)."""
        covered_width = self.sum_pixels(valid_width)
        return np.where(covered_width >= _MIN_COVERAGE * self.bin_width, covered_width, np.nan)


def resample_spline(
    wavelength: FloatArray, flux: FloatArray, new_wavelength: FloatArray
) -> FloatArray:
    """Interpolate spectra at new wavelengths with a natural cubic spline.

    The spline is sampled, not averaged, so call `smooth` first if the new axis is coarser.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        In Å, ascending.
    flux : ndarray of shape (..., pixels)
        NaN where missing.
    new_wavelength : ndarray of shape (new pixels,)
        In Å.

    Returns
    -------
    ndarray of shape (..., new pixels)
        NaN outside the range of `wavelength`, and where the nearest pixel is missing.
    """
    flux = _mask_axis_gap_edges(wavelength, flux)
    interpolated = np.atleast_2d(bridge_gaps(wavelength, flux))
    y = interpolated.T.astype(float, order="C")  # (pixels, spectra)
    h = np.diff(wavelength)
    m = _solve_second_derivatives(y, h)

    # Each new wavelength lies a fraction b of the way from pixel `left` to the next.
    left = np.clip(np.searchsorted(wavelength, new_wavelength) - 1, 0, len(h) - 1)
    b = ((new_wavelength - wavelength[left]) / h[left])[:, None]  # (new pixels, 1)
    a = 1 - b
    cubic_term = ((a**3 - a) * m[left] + (b**3 - b) * m[left + 1]) * h[left, None] ** 2 / 6
    spline = a * y[left] + b * y[left + 1] + cubic_term  # (new pixels, spectra)
    spline = spline.T.reshape(*flux.shape[:-1], len(new_wavelength))

    nearest = np.where(b[:, 0] > 0.5, left + 1, left)
    is_out_of_range = (new_wavelength < wavelength[0]) | (new_wavelength > wavelength[-1])
    is_missing = np.isnan(flux[..., nearest]) | is_out_of_range
    new_flux: FloatArray = np.where(is_missing, np.nan, spline)
    return new_flux


def _solve_second_derivatives(y: FloatArray, h: FloatArray) -> FloatArray:
    """Return the second derivatives m of the natural spline through `y`, both (pixels, spectra).

    `h` (pixels - 1,) is the knot spacing. Continuity of the first derivative gives

        h[i-1] m[i-1] + 2 (h[i-1] + h[i]) m[i] + h[i] m[i+1] = 6 (slope[i] - slope[i-1])

    with m = 0 at both ends. The Thomas algorithm solves this tridiagonal system.
    """
    m = np.zeros_like(y)  # initially the right-hand side
    m[1:-1] = 6 * np.diff(np.diff(y, axis=0) / h[:, None], axis=0)
    diagonal = np.concatenate([[np.inf], 2 * (h[:-1] + h[1:])])  # inf decouples m[0]
    for i in range(1, len(h)):  # forward elimination
        diagonal[i] -= h[i - 1] ** 2 / diagonal[i - 1]
        m[i] -= h[i - 1] / diagonal[i - 1] * m[i - 1]
    for i in range(len(h) - 1, 0, -1):  # back substitution
        m[i] = (m[i] - h[i] * m[i + 1]) / diagonal[i]
    return m


def _mask_axis_gap_edges(wavelength: FloatArray, flux: FloatArray) -> FloatArray:
    """Return `flux` (..., pixels) with NaN in the two pixels that bound each gap in `wavelength`.

    Rows omitted from a table leave such a gap, and those two pixels would be extended across it.
    """
    steps = np.diff(wavelength)
    if len(steps) < 3 or steps.max() < _MIN_AXIS_GAP:
        return flux
    previous_step = np.r_[steps[1], steps[:-1]]
    next_step = np.r_[steps[1:], steps[-2]]
    adjacent_step = np.minimum(previous_step, next_step)
    is_gap = (steps > _AXIS_GAP_RATIO * adjacent_step) & (steps >= _MIN_AXIS_GAP)
    if not is_gap.any():
        return flux
    is_gap_edge = np.r_[is_gap, False] | np.r_[False, is_gap]  # (pixels,)
    return np.where(is_gap_edge, np.nan, flux)


def bridge_gaps(wavelength: FloatArray | IndexArray, flux: FloatArray) -> FloatArray:
    """Fill each run of NaN by linear interpolation in wavelength.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        In Å, or any other ascending coordinate such as the pixel index.
    flux : ndarray of shape (..., pixels)
        NaN where missing.

    Returns
    -------
    ndarray of shape (..., pixels)
        A copy of `flux` without gaps. A gap at either end takes the nearest valid value, and a
        spectrum that is all NaN is unchanged.
    """
    rows = np.array(flux, ndmin=2, order="C")
    pixel_count = rows.shape[-1]
    values = rows.reshape(-1)  # a flat view: assigning to it modifies `rows`
    missing = np.flatnonzero(np.isnan(values))
    if len(missing):
        left, right = _find_gap_neighbors(missing, pixel_count)
        x = wavelength[missing % pixel_count]
        x_left = wavelength[left % pixel_count]
        x_right = wavelength[right % pixel_count]
        fraction = (x - x_left) / np.where(x_right > x_left, x_right - x_left, np.inf)
        values[missing] = values[left] + fraction * (values[right] - values[left])
    return rows.reshape(flux.shape)


def _find_gap_neighbors(missing: IndexArray, pixel_count: int) -> tuple[IndexArray, IndexArray]:
    """Return the nearest valid pixels to the left (n,) and right (n,) of the `missing` (n,) ones.

    All are flat indices into (spectra, pixel_count). For a gap at the end of a spectrum, both are
    its only valid neighbour. For a spectrum that is all NaN, both are a missing pixel.
    """
    is_gap_start = np.r_[True, np.diff(missing) > 1] | (missing % pixel_count == 0)
    is_gap_end = np.r_[is_gap_start[1:], True]
    gap_index = np.cumsum(is_gap_start) - 1  # (n,) the gap that contains each missing pixel
    first = missing[is_gap_start]  # (gaps,)
    last = missing[is_gap_end]

    has_left = first % pixel_count > 0
    has_right = (last + 1) % pixel_count > 0
    left_fallback = np.where(has_right, last + 1, last)
    left = np.where(has_left, first - 1, left_fallback)
    right = np.where(has_right, last + 1, left)
    return left[gap_index], right[gap_index]


def normalise_area(flux: FloatArray) -> FloatArray:
    """Scale spectra to equal areas, a mean flux of 1 (Bailer-Jones et al. 1998, section 3).

    Parameters
    ----------
    flux : ndarray of shape (..., pixels)
        NaN where missing.

    Returns
    -------
    ndarray of shape (..., pixels)
        All NaN for a spectrum whose sum is not positive.
    """
    area = np.nansum(flux, axis=-1, keepdims=True)
    valid_count: FloatArray = np.isfinite(flux).sum(axis=-1, keepdims=True, dtype=area.dtype)
    return flux * valid_count / _mask_nonpositive(area)


def normalise_unity(flux: FloatArray) -> FloatArray:
    """Scale spectra to a maximum flux of 1 (Bazarghan 2008, section 2).

    Parameters
    ----------
    flux : ndarray of shape (..., pixels)
        NaN where missing.

    Returns
    -------
    ndarray of shape (..., pixels)
        All NaN for a spectrum whose maximum is not positive.
    """
    maximum = np.fmax.reduce(flux, axis=-1, keepdims=True)  # fmax ignores NaN
    return flux / _mask_nonpositive(maximum)


def _mask_nonpositive(scale: FloatArray) -> FloatArray:
    """Return `scale` with NaN where it is not positive."""
    return np.where(scale > 0, scale, np.nan)
