"""Bytes to records. `kinds` names a file's format, and `reader.SplitReader` reads one split."""
