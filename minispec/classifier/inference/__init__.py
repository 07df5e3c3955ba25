"""From measured spectra to estimates: band filters, PCA, committees, the PNN and uncertainties."""
