"""The parameters that only training uses, chosen by cross-validation by star."""

from dataclasses import dataclass
from typing import NamedTuple


class Interval(NamedTuple):
    """A lower and an upper bound."""

    low: float
    high: float


@dataclass(frozen=True)
class TrainingSetConfig:
    """The preparation of the training stars."""

    min_star_count: int = 20
    max_pattern_count: int = 3000  # stars that the PCA and the PNN use
    max_noise: float = 1.0  # in one Å: noisier pixels are masked
    smoothing_noise: float = 0.15  # noisier pixels are smoothed, if they also exceed
    smoothing_noise_ratio: float = 2.5  # this multiple of the star's lowest noise
    smoothing_fwhm: float = 15.0  # Å
    imputation_neighbor_count: int = 3  # stars whose mean fills a gap in another


@dataclass(frozen=True)
class TemplateSelectionConfig:
    """The choice of templates for the template fit."""

    medoid_count: int = 240  # ordinary stars, besides the cool dwarfs
    component_count: int = 96
    medoid_fwhm: float = 6.0  # Å, at which stars are compared to choose the medoids
    depth_scale: float = 0.3  # on the logarithm of the lines' depth, in that comparison
    balmer_width_factor: float = 0.5  # in a second copy of each sharp DA white dwarf


@dataclass(frozen=True)
class LabelConfig:
    """The sample weights of the labels."""

    weights: frozendict[str, float] = frozendict(
        spt=5.0, luminosity=1.0, log_teff=1.0, logg=0.5, feh=0.3
    )
    metal_poor_feh: float = -0.75  # below this, a catalogue's type is unreliable
    unreliable_weight: float = 0.3  # of a type from weak lines, or one inferred from Teff
    outlier_spt: float = 6.0  # a catalogue type with a larger residual is a labelling error
    outlier_weight: float = 0.02
    balance_exponent: float = 0.35  # a type n times rarer is sampled n to this power as often
    max_dwarf_odds: float = 6.0  # the largest factor on the weight of hot dwarfs


@dataclass(frozen=True)
class CommitteeConfig:
    """The principal components and the committees of type and class."""

    fine_component_count: int = 56
    broad_component_count: int = 20
    copies_per_star: int = 30
    copy_count: Interval = Interval(4000, 40_000)
    steps_per_copy: float = 0.1
    extra_steps: int = 500
    bundled_copy_factor: int = 5  # the bundled model has this many times the copies
    fold_count: int = 5  # a committee has two members for each, whose difference is their spread
    hidden: tuple[int, ...] = (56, 56)
    learning_rate: float = 0.01
    whiten: float = 0.5
    regressor_weight_decay: float = 7e-4
    classifier_weight_decay: float = 3e-3
    probe_count: int = 8  # copies that a saved model keeps, to detect a change of its inputs


@dataclass(frozen=True)
class ErrorCommitteeConfig:
    """The committee that predicts absolute residuals."""

    hidden: tuple[int, ...] = (32,)
    member_count: int = 6
    weight_decay: float = 3e-4
    step_count: int = 3000
    max_residual: float = 12.0  # in the units of ErrorScaleConfig; larger ones are clipped
    # The percentage of held-out residuals that each error is scaled to cover. It is below 68,
    # since two members do worse than all, and much of a residual in logg or feh is the catalogue's.
    coverage: frozendict[str, float] = frozendict(spt=64, log_teff=66, logg=58, feh=53, velocity=71)


@dataclass(frozen=True)
class RangeDistribution:
    """A family of wavelength ranges: its probability, and the bounds of its two ends in Å."""

    probability: float
    first: Interval
    last: Interval


@dataclass(frozen=True)
class RangeConfig:
    """The wavelength range of an augmented copy. With the remaining probability it is arbitrary."""

    common: tuple[RangeDistribution, ...] = (
        RangeDistribution(0.30, Interval(3700, 4000), Interval(6500, 9400)),
        RangeDistribution(0.12, Interval(3700, 4000), Interval(4500, 5800)),
        RangeDistribution(0.08, Interval(4000, 4600), Interval(6500, 7600)),
        RangeDistribution(0.10, Interval(8300, 8490), Interval(8680, 8950)),  # the Ca II triplet
        RangeDistribution(0.09, Interval(6320, 6480), Interval(6660, 6800)),  # Hα
    )
    min_pixel_count: int = 70


@dataclass(frozen=True)
class AugmentationRateConfig:
    """The probability of each augmentation."""

    emission: float = 0.15  # for B and M stars
    interstellar: float = 0.3
    nebular: float = 0.15
    scattered_light: float = 0.1
    gap: float = 0.15
    low_resolution: float = 0.42
    sharpening: float = 0.35  # given high resolution
    low_snr: float = 0.4
    response_error: float = 1.0
    rectification: float = 0.3
    upper_envelope: float = 0.5  # given rectification; otherwise the continuum is a median
    stated_fwhm: float = 0.5


@dataclass(frozen=True)
class AugmentationConfig:
    """The size of each augmentation. An Interval is sampled log-uniformly unless noted."""

    h_alpha_height: Interval = Interval(0.2, 5)  # over the continuum
    h_alpha_sigma: Interval = Interval(1.5, 6)  # Å
    balmer_decrement: Interval = Interval(0.1, 0.45)  # each line over the one before
    veiling: Interval = Interval(0.005, 0.1)  # over the height of Hα
    shift_sigma: float = 1.2  # pixels
    reddening: Interval = Interval(0.25, 1.5)  # E(B - V)
    nebular_equivalent_width: Interval = Interval(1, 25)  # Å, of Hα
    scattered_light: Interval = Interval(0.03, 0.2)  # over the continuum
    gap_half_width: Interval = Interval(4, 24)  # pixels
    max_removed_fwhm: float = 2.8  # Å, of the library's own resolution
    high_resolution_fwhm: Interval = Interval(0.5, 4)  # Å
    low_resolution_fwhm: Interval = Interval(3, 60)  # Å
    fwhm_exponent: Interval = Interval(-1.5, 1.2)  # of the wavelength; uniform
    pixels_per_fwhm: Interval = Interval(2, 8)  # uniform
    low_snr: Interval = Interval(4, 80)
    high_snr: Interval = Interval(80, 1000)
    ripple_amplitude: Interval = Interval(0.002, 0.03)
    ripple_length: int = 32  # pixels
    wave_amplitude: Interval = Interval(0.01, 0.2)
    wave_length: int = 128  # pixels
    tilt_sigma: float = 0.6  # in ln flux, at the ends
    rectification_window: Interval = Interval(25, 600)  # Å
    stated_fwhm_sigma: float = 0.15  # in ln FWHM


@dataclass(frozen=True)
class TrainingConfig:
    """The groups of this module."""

    training_set: TrainingSetConfig = TrainingSetConfig()
    template_selection: TemplateSelectionConfig = TemplateSelectionConfig()
    labels: LabelConfig = LabelConfig()
    committees: CommitteeConfig = CommitteeConfig()
    error_committee: ErrorCommitteeConfig = ErrorCommitteeConfig()
    ranges: RangeConfig = RangeConfig()
    augmentation_rates: AugmentationRateConfig = AugmentationRateConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
