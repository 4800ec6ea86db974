"""Objectives, train steps and the loop over stages."""
