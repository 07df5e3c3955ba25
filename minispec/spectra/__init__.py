"""MK types, spectra, spectral libraries and spectral preprocessing."""
