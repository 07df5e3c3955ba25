"""The published values of Bazarghan (2008), who trains on JHC and tests on ELODIE."""

TITLE = "Bazarghan (2008), reproduced"

# The networks of Table 1 by name. None means the full spectra, with no PCA.
COMPONENT_COUNTS = {"57": 57, "26": 26, "16": 16, "full": None}
BEST_NETWORK = "26"

TABLE_1 = {
    "57": {"r": 0.924177, "s": 452.3178},
    "26": {"r": 0.92483, "s": 448.4866},
    "16": {"r": 0.92440, "s": 450.2248},
    "full": {"r": 0.92384, "s": 454.6563},
}

# Tables 5 and 7: the errors in type and luminosity, before and after rejection.
ACCURACY = {
    "26": {"before": {"type": 4.4, "luminosity": 2.7}, "after": {"type": 3.1, "luminosity": 2.6}},
    "full": {"before": {"type": 4.5, "luminosity": 2.8}, "after": {"type": 3.2, "luminosity": 2.7}},
}

REJECTED_COUNTS = {"26": 76, "full": 6}  # rows of Tables 3 and 4, and of Table 6
