"""The Django project: settings and URLs. Importing this package does not load Django."""

import os

SETTINGS_MODULE = "mrjobs.site.settings"


def setup() -> None:
    """Load Django with our settings, even in a shell that is set up for another project."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS_MODULE
    django.setup()


def manage() -> None:
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS_MODULE
    execute_from_command_line()
