"""Line lists for optical spectra. Wavelengths are in air, in Å."""

SPEED_OF_LIGHT = 299_792.458  # km/s

BALMER_LINES = {"Hα": 6562.8, "Hβ": 4861.3, "Hγ": 4340.5, "Hδ": 4101.7}
_TIO_BAND_HEADS = (4761, 4954, 5167, 5448, 5847, 6159, 6651, 7054, 8432)
_CALCIUM_TRIPLET = (8498.0, 8542.1, 8662.1)

# (name, wavelength) of the primary classification features. TiO is given by its band heads.
MAIN_LINES = (
    ("Ca II K", 3933.7), ("Ca II H", 3968.5), ("Ca I", 4226.7), ("G band", 4304.0),
    ("He I", 4471.5), ("He II", 4685.7), ("TiO", 4954.0), ("Mg b", 5175.0), ("Na D", 5892.9),
    ("TiO", 6159.0), ("TiO", 7054.0), *BALMER_LINES.items(),
)  # fmt: skip

# (start, end) of the brightest airglow line, and of each telluric oxygen or water band.
ATMOSPHERIC_BANDS = (
    (5570, 5585),
    (6274, 6308),
    (6860, 6945),
    (7165, 7320),
    (7590, 7690),
    (8130, 8340),
)

# The strongest emission lines of an H II region: [Ne III], [O III], [N II], [S II], H I and He I.
FORBIDDEN_LINES = (3868.8, 4958.9, 5006.8, 6548.0, 6583.5, 6716.4, 6730.8)
NEBULAR_LINES = (*FORBIDDEN_LINES, *BALMER_LINES.values(), 3970.1, 5875.6)

# The strongest interstellar absorption: Ca II, Na I and diffuse bands.
INTERSTELLAR_LINES = (3933.7, 3968.5, 5780.5, 5797.1, 5892.9, 6613.6)

# The criteria of the MK system: (name, wavelength, the spectral classes in which it is used).
TEMPERATURE_LINES = (
    ("Ca II K", 3933.7, "AF"), ("He I", 4026.2, "OB"), ("Fe I", 4045.8, "FG"),
    ("Si II", 4129.5, "B"), ("He II", 4199.8, "O"), ("Ca I", 4226.7, "AFGKM"),
    ("Cr I", 4254.3, "GK"), ("G band", 4304.0, "FGK"), ("Fe I", 4383.5, "AFGK"),
    ("He I", 4471.5, "OB"), ("Mg II", 4481.2, "BA"), ("He II", 4541.6, "O"),
    ("Mg b", 5175.0, "FGK"), ("He II", 5411.5, "O"), ("He I", 5875.6, "OB"),
    ("Na D", 5892.9, "FGK"), ("He I", 6678.2, "OB"), ("VO", 7334.0, "M"), ("K I", 7699.0, "L"),
    ("Rb I", 7947.6, "L"), ("Cs I", 8521.1, "L"), ("P14", 8598.4, "BAF"),
    ("CrH", 8611.0, "L"), ("Fe I", 8688.6, "GK"), ("FeH", 8692.0, "L"), ("P12", 8750.5, "BAF"),
    *(("TiO", wavelength, "ML") for wavelength in _TIO_BAND_HEADS),
    *((name, wavelength, "OBAFG") for name, wavelength in BALMER_LINES.items()),
)  # fmt: skip
LUMINOSITY_LINES = (
    ("N II", 3995.0, "B"), ("O II", 4072.0, "B"), ("Sr II", 4077.7, "FGK"), ("Si IV", 4088.9, "O"),
    ("Fe II", 4175.5, "AF"), ("CN", 4216.0, "GK"), ("Ca I", 4226.7, "M"), ("Fe II", 4233.2, "A"),
    ("Y II", 4374.9, "GK"), ("O II", 4416.0, "B"), ("Ti II", 4443.8, "F"), ("Fe II", 4549.5, "AF"),
    ("Si III", 4552.6, "B"), ("N III", 4640.6, "O"), ("He II", 4685.7, "O"), ("MgH", 5208.0, "K"),
    ("Na D", 5892.9, "M"), ("Si II", 6347.1, "A"), ("CaH", 6385.0, "M"), ("Ba II", 6496.9, "FGK"),
    ("CaH", 6830.0, "M"), ("K I", 7699.0, "M"), ("O I", 7773.4, "AF"), ("Na I", 8190.0, "ML"),
    *(("Ca II", wavelength, "FGKM") for wavelength in _CALCIUM_TRIPLET),
    *((name, wavelength, "BA") for name, wavelength in BALMER_LINES.items()),
)  # fmt: skip
