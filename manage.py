#!/usr/bin/env python
"""Django's management commands, on the installation in MRJOBS_HOME."""

from mrjobs.site import manage

if __name__ == "__main__":
    manage()
