"""Rebinning, continuum normalization, radial velocity, noise and bad pixels."""
