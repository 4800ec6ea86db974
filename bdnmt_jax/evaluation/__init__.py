"""Scores, baselines and checks for collapse."""
