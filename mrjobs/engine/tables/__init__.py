"""A result as a table: its columns and their types, and its bytes as CSV, JSON Lines or Parquet."""
