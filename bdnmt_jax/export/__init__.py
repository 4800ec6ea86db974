"""Trained models in forms that other programs can load."""
