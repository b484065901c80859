"""The release number. Every host of a cluster must run the same one."""

__version__ = "0.2.0"
