"""The parameters that determine the networks' inputs for a spectrum.

Fluxes, depths and noise are relative to the continuum, and pixels are those of the grid.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class RebinningConfig:
    """Which of a file's pixels are rebinned to the grid."""

    max_error_ratio: float = 5.0  # a pixel's stated error over the median; above it, it is masked
    # A run of pixels counts as interpolated if its second differences are below this fraction of
    max_interpolated_curvature: float = 0.02  # their median,
    min_interpolated_length: float = 10.0  # over at least this many Å
    min_interpolated_pixels: int = 3  # and this many pixels
    max_interpolated_fraction: float = 0.25  # of a spectrum's pixels, or else none is masked


@dataclass(frozen=True)
class ContinuumConfig:
    """The continuum-normalized spectrum that templates are matched with, and its weights."""

    window: float = 338.0  # Å, of the running median
    min_level: float = 1e-4  # over the median flux: the smallest divisor
    negative_level: float = -0.5  # over the median |flux|: below this, an offset was subtracted
    min_line: float = -1.0  # lines are clipped to this range, so that no cosmic ray dominates
    max_line: float = 0.5
    broad_emission_distance: int = 2  # pixels to either side that also exceed that, unlike a spike
    background_sigma: float = 32.0  # pixels, of the running mean that follows the median
    noise_floor: float = 0.1  # per pixel: below this, blocks have about equal weights
    taper_sigma: float = 32.0  # pixels over which weights taper towards an end or a gap
    taper_exponent: int = 2
    gap_exponent: int = 16  # a block's weight is this power of its fraction of valid pixels


@dataclass(frozen=True)
class RadialVelocityConfig:
    """The search for a shift, and for a linear or quadratic error of the wavelength scale."""

    max_shift: int = 20  # pixels: 2400 km/s
    template_fwhm: float = 4.0  # Å
    # The coefficients to try, in pixels at the ends of the range.
    linear_terms: tuple[float, ...] = (
        0, 1, -1, 2, -2, 3, -3, 4.5, -4.5, 6, -6, 8, -8, 11, -11, 14, -14,
    )  # fmt: skip
    quadratic_terms: tuple[float, ...] = (0, 3, -3, 6, -6, 10, -10)
    warp_penalty: float = 0.02  # fraction of the correlation, for each non-zero term
    warp_penalty_per_pixel: float = 0.002


@dataclass(frozen=True)
class TemplateFitConfig:
    """The fit of library templates."""

    # Å. The bundled templates are stored at these, so a change needs a rebuild.
    fwhms: tuple[float, ...] = (2.5, 3.3, 4.3, 5.7, 7.5, 9.9, 13, 17, 22.5, 30, 39, 52, 68, 90)
    min_depth: float = 0.7  # the range of the factor on a template's lines
    max_depth: float = 1.4
    candidate_count: int = 3  # templates whose FWHM may vary along the spectrum
    neighbor_count: int = 12  # templates that make up the primary in a two-component fit
    non_mk_residual_ratio: float = 1.5  # over the ordinary fit's: below it, a non-MK fit is refined
    mixing_exponent: int = 2  # a candidate's weight is (explained / residual) to this power
    fwhm_change_penalty: float = 0.001  # fraction of the explained power, for each change


@dataclass(frozen=True)
class ResolutionConfig:
    """The single FWHM that is adopted for a spectrum."""

    tolerance: float = 0.02  # of the residual power: fits that differ by less are equally good
    max_mismatch: float = 0.2  # over the explained power; any further residual counts as noise
    stated_prior_odds: float = 20.0  # in favor of a FWHM near the stated one
    full_agreement: float = 0.15  # in ln FWHM: within this, a measurement confirms the stated one
    no_agreement: float = 0.4  # in ln FWHM: beyond this, it rejects the stated one
    min_pixels_per_fwhm: float = 1.5  # of the file's pixels


@dataclass(frozen=True)
class NoiseConfig:
    """The noise estimate from second differences."""

    template_mismatch: float = 0.2  # of the lines' own scatter: the residual of the best spectra
    min_noise_fraction: float = 1 / 3  # of the scatter, however strong the lines
    max_template_scale: float = 2.0  # on the template's lines, in one noise window
    min_valid_fraction: float = 0.35  # of a noise window's pixels, to measure its noise
    min_density: float = 1e-3  # σ in one Å
    max_density: float = 10.0
    min_correlated_fwhm: float = 6.0  # Å: above this, the noise may have been smoothed
    max_correlated_residual: float = 0.5  # over the explained power: more cannot be noise


@dataclass(frozen=True)
class FitQualityConfig:
    """The goodness of fit of a template."""

    bin_size: int = 4  # pixels that are averaged, so that the exact line profile does not matter
    noise_margin: float = 1.1  # factor on the measured variance that is allowed for noise
    noise_sigmas: float = 2.0  # standard errors of that variance that are allowed in addition
    flat_field_error: float = 0.003  # rms that is allowed in any spectrum
    line_rms_floor: float = 0.008  # added to the lines' rms, or any defect outweighs an O star's
    signal_noise_floor: float = 0.01  # per pixel: lower noise does not raise the lines' S/N
    # A non-MK template's improvement is divided by the sum of these three terms, among others.
    improvement_sigmas: float = 3.0  # standard errors of the residual
    improvement_chi2: float = 100.0
    template_error: float = 0.01  # fraction of the lines' power


@dataclass(frozen=True)
class EmissionConfig:
    """The detection of Balmer emission. Half widths are in ln λ."""

    core_half_width: float = 0.0012
    wing_half_width: float = 0.003
    search_half_width: float = 0.008  # before the velocity is known
    min_height: float = 0.15  # the threshold before any fit is min_height + min_sigmas σ
    min_sigmas: float = 4.0
    fit_weight: float = 0.1  # of the search region, if it exceeds that threshold
    min_pixel_count: int = 2


@dataclass(frozen=True)
class SpikeConfig:
    """The detection of cosmic rays and dead pixels."""

    min_height: float = 0.06  # the threshold of a spike is min_height + min_sigmas σ
    min_sigmas: float = 4.5
    template_peak_margin: float = 1.5  # factor on the template's own peaks that is no spike
    neighbor_distance: int = 4  # pixels to either side, which a spike must exceed
    dead_flux_fraction: float = 0.1  # a pixel is dead below this fraction of the template's flux,
    dead_sigmas: float = 3.0  # less this many σ


@dataclass(frozen=True)
class ResponseEdgeConfig:
    """The detection of a response that falls towards zero at an end: a filter or dichroic edge."""

    fit_length: int = 192  # pixels from the end
    knots: tuple[int, ...] = (10, 16, 24, 34, 46, 62, 84, 112)  # the widths to try, in pixels
    max_end_response: float = 0.55  # over the response at the knot
    min_bend: float = 0.35  # the deficit at the end below the extrapolated response, in that unit
    min_sigmas: float = 10.0
    mask_margin: float = 1.2  # the masked width over the knot's distance from the end


@dataclass(frozen=True)
class NuisanceLineConfig:
    """The detection of nebular emission and interstellar absorption."""

    half_window: int = 12  # pixels
    min_pixel_fwhm: float = 1.6  # of the matched filter, in pixels
    max_fwhm: float = 20.0  # Å
    # The threshold is min_height + min_sigmas σ + template_error × the template's own line depth.
    min_height: float = 0.04
    min_sigmas: float = 4.0
    template_error: float = 0.35
    mask_half_width: float = 1.3  # FWHMs
    max_refit_count: int = 2


@dataclass(frozen=True)
class BandFilterConfig:
    """The filters that split a spectrum into two bands of spatial frequency."""

    # The resolution levels at which spectra are projected, in Å.
    fwhms: tuple[float, ...] = (4.5, 5.7, 7.2, 9.1, 11.5, 14.5, 18.4, 23, 29, 37, 47, 59)
    taper_sigma: float = 16.0  # pixels over which weights taper towards an end or a gap
    taper_exponent: int = 3
    max_abs_value: float = 3.0  # each band is clipped to this
    half_weight_variance: float = 3.0  # per pixel, at which a block's weight is halved
    strength_noise_floor: float = 0.05  # below this noise, blocks count equally in line strength
    slope_regularization: float = 0.01  # of the local regression, for ranges too short for a slope


@dataclass(frozen=True)
class BandConfig:
    """One band of spatial frequency."""

    smoothing_sigma: float  # pixels, of the running mean or the local regression
    model_error: float  # what the components cannot reproduce, over the rms of the band
    error_floor: float  # from flat fields or response curves
    min_depth: float  # below this depth, the band's pattern is undefined


@dataclass(frozen=True)
class InputScalingConfig:
    """The scaling of the networks' inputs."""

    scale: float = 0.15  # brings other inputs to the size of a pattern's coefficients
    depth_scale: float = 0.5  # on the logarithm of a band's depth
    max_depth: float = 100.0  # of the prior on a band's coefficients
    coverage_gain: float = 10.0  # a segment's coverage enters as ln(1 + gain × coverage) / 2
    min_fwhm: float = 4.05  # Å: sharper spectra are all smoothed to the same resolution
    noise_floor: float = 0.005
    misfit_floor: float = 0.01
    spt_scale: float = 5.0  # SpT
    max_member_spread: float = 5.0  # SpT


@dataclass(frozen=True)
class PNNConfig:
    """The PNN's contribution to the type."""

    bandwidth_factor: float = 0.4  # σ² over the squared distance to the nearest star
    max_bandwidth_factor: float = 0.03  # σ² over the power of the lines
    weight: float = 0.2  # in the type; the committee has the rest
    max_difference: float = 3.0  # SpT: the PNN's difference from the committee is clipped to this


@dataclass(frozen=True)
class ErrorScaleConfig:
    """The units in which the error committee learns each absolute residual."""

    spt: float = 1.0
    log_teff: float = 0.012
    logg: float = 0.25
    feh: float = 0.12
    velocity: float = 2.0  # km/s for each Å of FWHM
    min_error: float = 0.25  # in those units


@dataclass(frozen=True)
class NeighborhoodConfig:
    """The distance within which a library star counts as a neighbor of an estimate."""

    spt_radius: float = 2.0
    luminosity_radius: float = 1.25  # classes
    taper_width: float = 0.2  # fraction of the radii over which a star's count falls from 1 to 0


@dataclass(frozen=True)
class NormalStarFitConfig:
    """The fit of normal stars, against which peculiar lines are measured."""

    neighbor_count: int = 20
    regularization: float = 0.002  # the ridge penalty, over the neighbors' mean power
    level_count: int = 3  # resolution levels at which the lines are still resolved
    max_noise: float = 0.1  # per pixel
    min_valid_fraction: float = 0.6  # of the fitted region's pixels
    min_edge_distance: int = 40  # pixels between a measured line and an end or a wide gap
    wide_gap_size: int = 16  # pixels
    line_width: int = 5  # pixels over which the residual between the lines is summed
    scatter_margin: float = 1.3  # factor on the rms of those sums that gives the minimum noise


@dataclass(frozen=True)
class FeatureConfig:
    """The groups of this module."""

    rebinning: RebinningConfig = RebinningConfig()
    continuum: ContinuumConfig = ContinuumConfig()
    radial_velocity: RadialVelocityConfig = RadialVelocityConfig()
    template_fit: TemplateFitConfig = TemplateFitConfig()
    resolution: ResolutionConfig = ResolutionConfig()
    noise: NoiseConfig = NoiseConfig()
    fit_quality: FitQualityConfig = FitQualityConfig()
    emission: EmissionConfig = EmissionConfig()
    spikes: SpikeConfig = SpikeConfig()
    response_edge: ResponseEdgeConfig = ResponseEdgeConfig()
    nuisance_lines: NuisanceLineConfig = NuisanceLineConfig()
    bands: BandFilterConfig = BandFilterConfig()
    # The lines.
    fine_band: BandConfig = BandConfig(
        smoothing_sigma=10.0, model_error=0.18, error_floor=0.004, min_depth=0.01
    )
    # Balmer wings and molecular bands.
    broad_band: BandConfig = BandConfig(
        smoothing_sigma=64.0, model_error=0.3, error_floor=0.012, min_depth=0.1
    )
    inputs: InputScalingConfig = InputScalingConfig()
    pnn: PNNConfig = PNNConfig()
    error_scale: ErrorScaleConfig = ErrorScaleConfig()
    neighborhood: NeighborhoodConfig = NeighborhoodConfig()
    normal_star_fit: NormalStarFitConfig = NormalStarFitConfig()
