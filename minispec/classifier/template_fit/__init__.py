"""The fit of library templates to a spectrum: the best templates, resolution, goodness of fit."""
