"""The web server's top-level addresses."""

from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("api/", include("dashboard.api.urls")),
    path("cluster/", include("dashboard.cluster")),
    path("admin/", admin.site.urls),
    path("", include("dashboard.urls")),
]
