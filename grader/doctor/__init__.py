"""Tries each promise of each sandbox on this machine."""
