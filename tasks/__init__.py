"""The Celery tasks. Each only hands its message over: `coordinator` on the server, `node` on hosts.

This package must stay free of Django, since nodes import it.
"""
