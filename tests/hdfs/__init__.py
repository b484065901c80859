"""HDFS, and the contract that it shares with local roots."""
