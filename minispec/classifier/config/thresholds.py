"""The parameters that turn measurements and estimates into a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataLimitConfig:
    """The minimum data for any type."""

    min_range: float = 180.0  # Å of valid pixels
    min_range_for_kind: float = 550.0  # Å, for any kind but an ordinary star
    min_pixel_count: int = 20  # of the file's pixels
    min_line_snr: float = 6.5  # of all the lines together
    max_negative_fraction: float = 0.1  # of the range, whose continuum is far below zero
    max_fwhm: float = 68.0  # Å


@dataclass(frozen=True)
class KindConfig:
    """The thresholds that decide the kind of star."""

    max_misfit: float = 1.0  # above this, a template does not explain the spectrum
    # The fraction of the ordinary template's residual that a kind's template must explain.
    min_improvement: frozendict[str, float] = frozendict(
        {
            "white dwarf": 0.15,
            "hot subdwarf": 0.15,
            "cool subdwarf": 0.15,
            "carbon star": 0.15,
            "S star": 0.3,
            "Wolf-Rayet": 0.4,
        }
    )
    # In a faint spectrum, a white dwarf and an ordinary star can fit about equally well.
    white_dwarf_tie_improvement: float = -0.1  # above this improvement, the two are tied
    # A tie withholds if the star needs this much broadening in Å beyond the nominal FWHM, which is
    white_dwarf_tie_broadening: float = 15.0
    nominal_pixels_per_fwhm: float = 3.0  # the stated one, or else this many pixels
    # The largest apparent velocity of a Galactic star, in km/s.
    galactic_velocity: float = 750.0
    velocity_per_fwhm: float = 90.0  # added for each Å, since a coarse wavelength scale may be off
    max_velocity: float = 1350.0


@dataclass(frozen=True)
class TwoComponentConfig:
    """The detection and subtraction of a secondary."""

    regularization: float = 0.02  # the ridge penalty of the primary, over the power of its lines
    min_spt_difference: float = 6.0  # between the components; similar stars sum to a single star
    min_improvement: float = 0.14  # the fraction of one star's residual that a secondary explains
    min_screening_gain: float = 0.04  # the same in a fast approximation, to be tested in full
    # The factors on both, for the secondaries that single stars seldom mimic.
    weights: frozendict[str, float] = frozendict({"B2 V": 1.8, "M1 III": 3.5, "M5 III": 3.5})
    min_improvement_for_kind: float = 0.3  # without those, for the kind to be "composite"
    max_misfit: float = 0.3  # of the two stars together
    min_range: float = 500.0  # Å of valid pixels below `max_wavelength`,
    max_wavelength: float = 7400.0  # beyond which most templates are imputed
    pair_tolerance: float = 0.15  # of the residual beyond noise: closer pairs fit equally well
    common_secondary_odds: float = 20.0  # the prior odds of moonlight or a white dwarf
    solar_spt_radius: float = 4.5  # within which a primary could itself be moonlight
    max_fraction_beside_sun: float = 0.2  # of a secondary beside such a primary
    ramp_width: float = 0.4  # of min_improvement: the excess at which all is subtracted
    spt_error: float = 2.0  # added to the primary's, times the secondary's fraction
    min_unconfirmed_gain: float = 0.02  # in the screening; four in five single stars have less
    unconfirmed_spt_error: float = 0.9  # added in full from min_screening_gain
    max_fraction: float = 0.6  # of the flux, above which the primary gets no type


@dataclass(frozen=True)
class SystematicErrorConfig:
    """The terms that are added to the cross-validated errors."""

    spectrograph: float = 0.5  # SpT in one segment: the difference between MILES and STELIB
    sparse_library_variance: float = 10.0  # SpT², divided by 1 + the number of neighbors
    misfit_scale: float = 1.0  # each error grows as √(1 + misfit / misfit_scale)
    velocity: float = 3.0  # km/s, of the library's own rest frame


@dataclass(frozen=True)
class PixelErrorConfig:
    """The estimate of pixel errors for the line indices, and the check of a file's own."""

    difference_order: int = 8
    window: float = 80.0  # Å over which the median of the differences is taken
    min_window_pixels: int = 64
    scale_percentile: float = 10  # of the grid's noise over the differences': least line-affected
    max_ratio_to_grid: float = 2.0
    max_stated_ratio: float = 10.0  # a file's errors that are off by this factor are replaced


@dataclass(frozen=True)
class PeculiarityConfig:
    """The types in which a peculiarity is tested, and the significances that detect one."""

    am_sigmas: float = 3.0  # of Ca
    ap_sigmas: float = 3.6  # of Si, Sr and Cr together
    ap_line_fraction: float = 0.6  # of ap_sigmas, for a line to be named
    barium_sigmas: float = 4.2  # of Ba + Sr / 2
    barium_line_sigmas: float = 1.8  # of Ba alone
    min_gap_size: int = 4  # pixels near a line that disqualify it: a masked Hδ core mimics Si II
    min_am_spt: float = 18.5
    max_am_ap_spt: float = 31.0
    min_barium_spt: float = 33.0
    min_luminosity: float = 2.0  # supergiants mimic Am and Ap stars
    min_feh: float = -0.5  # so do metal-poor stars


@dataclass(frozen=True)
class WithholdingConfig:
    """When an estimate is withheld."""

    max_spt_error: float = 5.0
    max_extrapolation: float = 2.0  # SpT that an error bar may extend beyond a user's library
    max_library_distance: float = 4.0  # SpT to that library's nearest star
    class_spt_radius: float = 8.0  # SpT within which a library's classes count as covered
    min_coverage_for_type: float = 0.2  # the probability that the library covers the star's class
    min_coverage_for_class: float = 0.6
    min_feh_quantile: float = 0.04  # of the training stars, below which [Fe/H] is withheld
    min_stars_for_class: int = 15  # of one letter, for a class to be given there
    min_fraction_for_class: float = 1 / 30  # or this fraction of a small library


@dataclass(frozen=True)
class WarningConfig:
    """When a type is given with a flag."""

    min_feh: float = -0.75  # weak_metals
    max_disagreement: float = 3.0  # SpT between the committee and the PNN
    min_neighbor_count: int = 10  # library_edge
    max_velocity_range: float = 360.0  # km/s along the spectrum: wavelength_scale
    max_misfit: float = 0.15  # poor_fit


@dataclass(frozen=True)
class StalenessConfig:
    """When a saved model's inputs count as changed."""

    tolerance: float = 2e-3
    max_changed_fraction: float = 0.3  # of its probes; another processor's rounding changes a few


@dataclass(frozen=True)
class ThresholdConfig:
    """The groups of this module."""

    data_limits: DataLimitConfig = DataLimitConfig()
    kinds: KindConfig = KindConfig()
    two_components: TwoComponentConfig = TwoComponentConfig()
    systematic_errors: SystematicErrorConfig = SystematicErrorConfig()
    pixel_errors: PixelErrorConfig = PixelErrorConfig()
    peculiarity: PeculiarityConfig = PeculiarityConfig()
    withholding: WithholdingConfig = WithholdingConfig()
    warnings: WarningConfig = WarningConfig()
    staleness: StalenessConfig = StalenessConfig()
