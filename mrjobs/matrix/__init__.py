"""Matrices, their blocked format, and moments."""
