"""Training a model or the bundle. Classifying imports nothing from this package."""
