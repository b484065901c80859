"""Parquet, read by row group."""
