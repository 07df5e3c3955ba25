"""The published values of Bailer-Jones, Irwin & von Hippel (1998).

Tables 6 and 7 are printed as images, so only the values in their captions are here.
"""

from typing import Any, NamedTuple

TITLE = "Bailer-Jones, Irwin & von Hippel (1998), reproduced"

# The two spectrum formats.
LINE_PLUS_CONTINUUM = "line+continuum"
LINE_ONLY = "line-only"

# Components: R, dR/dn, d²R/dn².
TABLE_3 = {
    1: (71.135, None, None), 2: (80.840, 9.705, -61.430), 3: (84.884, 4.044, -5.661),
    4: (87.139, 2.255, -1.789), 5: (88.989, 1.850, -0.405), 10: (93.861, 0.570, -0.119),
    15: (94.930, 0.174, -0.004), 20: (95.458, 0.074, -0.012), 25: (95.760, 0.052, -0.005),
    30: (95.972, 0.036, -0.002), 35: (96.121, 0.027, -0.001), 40: (96.244, 0.023, -0.001),
    45: (96.352, 0.021, 0.0), 50: (96.449, 0.018, -0.001), 820: (100.0, 0.0, 0.0),
}  # fmt: skip


class Table4Row(NamedTuple):
    """A committee's errors in SpT (section 4.2), and the number of weights in one member."""

    sigma_68: float
    epsilon: float
    sigma_rms: float
    sigma_int: float
    weight_count: int


TABLE_4 = {
    "25:3:1 line+continuum": Table4Row(1.11, 0.015, 1.43, 0.19, 82),
    "25:5:1 line+continuum": Table4Row(1.11, 0.015, 1.46, 0.18, 136),
    "50:5:1 line+continuum": Table4Row(1.07, 0.015, 1.41, 0.24, 261),
    "25:5:5:1 line+continuum": Table4Row(0.86, 0.012, 1.16, 0.33, 166),
    "50:5:5:1 line+continuum": Table4Row(0.88, 0.012, 1.16, 0.47, 291),
    "820:5:5:1 line+continuum": Table4Row(0.82, 0.011, 1.18, 0.15, 4141),
    "25:3:1 line-only": Table4Row(1.09, 0.015, 1.43, 0.28, 82),
    "25:5:1 line-only": Table4Row(1.04, 0.015, 1.37, 0.34, 136),
    "50:5:1 line-only": Table4Row(1.03, 0.014, 1.35, 0.41, 261),
    "25:5:5:1 line-only": Table4Row(0.82, 0.011, 1.09, 0.36, 166),
    "50:5:5:1 line-only": Table4Row(0.86, 0.012, 1.15, 0.56, 291),
    "25:25:25:1 line-only": Table4Row(0.86, 0.012, 1.15, 0.53, 1326),
}
BEST_NETWORK = "25:5:5:1 line-only"

# Members of the best committee: σ68, σ_rms.
TABLE_5 = (
    (0.90, 1.21), (0.86, 1.23), (0.87, 1.09), (0.89, 1.27), (0.93, 1.24),
    (0.91, 1.21), (0.87, 1.17), (0.95, 1.31), (0.89, 1.13), (0.87, 1.17),
)  # fmt: skip

TABLE_6_SUMMARY = (
    "a recall of over 95% for both III and V and poor results for IV; in one of the four matrices, "
    "97.7% of V are classified as V and 1.5% as III"
)
TABLE_7_SUMMARY = (
    "86 III, 83 IV and 68 V, of which III and V are still classified well and IV is not"
)

PROBABILISTIC_SIGMA_RMS = 2.09
TWO_OUTPUT_ERRORS = {
    "type": {"sigma_68": 1.53, "sigma_rms": 2.02},
    "luminosity": {"sigma_68": 0.15, "sigma_rms": 0.4},
}


def as_results() -> dict[str, Any]:
    """Return Tables 3 to 5, with the keys of results.json."""
    table_4 = {
        name: {
            "sigma_68": row.sigma_68,
            "epsilon": row.epsilon,
            "sigma_rms": row.sigma_rms,
            "sigma_int": row.sigma_int,
            "weights": row.weight_count,
        }
        for name, row in TABLE_4.items()
    }
    return {"table_3": TABLE_3, "table_4": table_4, "table_5": TABLE_5}
