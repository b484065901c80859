"""The admin console. Jobs, tasks, attempts and nodes change only through the services."""

from django.contrib import admin

from dashboard.admin import accounts, jobs, nodes
from dashboard.forms.accounts import AdminSignInForm

__all__ = ["accounts", "jobs", "nodes"]

admin.site.login_form = AdminSignInForm
admin.site.site_header = admin.site.site_title = "mrjobs admin"
admin.site.enable_nav_sidebar = False  # The lists need the width.
admin.site.index_title = "Admin console"
