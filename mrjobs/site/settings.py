"""Django settings. All that an operator may change comes from the environment: docs/cluster.md."""

import logging
import math
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from mrjobs import limits
from mrjobs.errors import UsageError
from mrjobs.home import home_folder, private_folder, secret
from mrjobs.runner.tls import verified_broker_url
from mrjobs.site.addresses import DATABASE_FILE, Addresses
from mrjobs.version import __version__

env = environ.Env()


def _number(name: str, default: float, least: float = 0) -> float:
    """An empty variable counts as unset, since that is how Compose passes on a missing one."""
    text = env.str(name, "").strip()
    try:
        number = float(text or default)
    except ValueError:
        number = math.nan
    if not least <= number < math.inf:
        raise UsageError(f"{name} must be a number, {least} or more, not {text!r}")
    return number


def _log_level() -> str:
    level: str = env.str("MRJOBS_LOG_LEVEL", "").strip().upper() or "WARNING"
    if level not in logging.getLevelNamesMapping():
        raise UsageError("MRJOBS_LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR")
    return level


def _database(home: Path) -> dict[str, Any]:
    url = env.str("DATABASE_URL", "")
    embedded = {"ENGINE": "django.db.backends.sqlite3", "NAME": home / DATABASE_FILE}
    database: dict[str, Any] = env.db_url_config(url) if url else embedded
    database |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    if database["ENGINE"] == embedded["ENGINE"]:
        database["OPTIONS"] = {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            # A deferred transaction fails at once if it has to wait to start writing.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        }
        database["TEST"] = {"NAME": home / "test.sqlite3"}
    return database


# The cluster.

MRJOBS_HOME = private_folder(home_folder())
_addresses = Addresses.load()

# Until `mrjobs up` has arranged a broker there is none, and any port might be a stranger's.
_NO_BROKER = f"redis+socket://{os.devnull}"
_broker_url: str = env.str("REDIS_URL", "") or _addresses.broker_url or _NO_BROKER
REDIS_URL = verified_broker_url(_broker_url)
MRJOBS_NODE_BROKER_URL: str = (
    env.str("MRJOBS_NODE_BROKER_URL", "")
    or env.str("REDIS_URL", "")
    or _addresses.node_broker_url
    or _broker_url
)
MRJOBS_CLUSTER_KEY = secret("cluster-key")
MRJOBS_LEASE_SECONDS = _number("MRJOBS_LEASE_SECONDS", 15)
MRJOBS_RESUME_HOURS = _number("MRJOBS_RESUME_HOURS", 24)
MRJOBS_RETENTION_DAYS = (
    _number("MRJOBS_RETENTION_DAYS", 0) if env.str("MRJOBS_RETENTION_DAYS", "").strip() else None
)
MRJOBS_WEB_THREADS = int(_number("MRJOBS_WEB_THREADS", limits.WEB_THREADS, least=1))

# Flower's origin, without its /flower prefix, and the user and password it asks for on every path.
MRJOBS_FLOWER_URL: str = (
    env.str("MRJOBS_FLOWER_URL", "") or f"http://127.0.0.1:{_addresses.ports.get('flower', 0)}"
)
MRJOBS_FLOWER_AUTH = ("mrjobs", secret("flower-password"))

DATABASES = {"default": _database(MRJOBS_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Security.

SECRET_KEY = secret("secret-key")
DEBUG = False
ALLOWED_HOSTS: list[str] = env.list("MRJOBS_ALLOWED_HOSTS", default=[])
ALLOWED_HOSTS += ["localhost", "127.0.0.1", "[::1]"]

# Browsers do not keep cookies apart by port, and several homes may run on one machine.
_installation = secret("installation")[:8]
SESSION_COOKIE_NAME = f"mrjobs-session-{_installation}"
X_FRAME_OPTIONS = "DENY"

MRJOBS_PUBLIC_URL: str = env.str("MRJOBS_PUBLIC_URL", "").rstrip("/")
if MRJOBS_PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(MRJOBS_PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [MRJOBS_PUBLIC_URL]
if MRJOBS_PUBLIC_URL.startswith("https:") or env.str("MRJOBS_TLS_CERT", ""):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
if MRJOBS_PUBLIC_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(MRJOBS_PUBLIC_URL).netloc
    # This machine's own node, commands and health checks do not go through the proxy.
    SECURE_REDIRECT_EXEMPT = [r"^api/", r"^cluster/", r"^healthz"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

# Uploaded files are not counted here. A form may spell each byte of the rest as three.
DATA_UPLOAD_MAX_MEMORY_SIZE = 3 * (limits.SCRIPT_BYTES + limits.ARGS_BYTES) + 16 * limits.MB
DATA_UPLOAD_MAX_NUMBER_FILES = limits.SHIPPED_FILES + 1  # And the script.

# The site.

ROOT_URLCONF = "mrjobs.site.urls"
INSTALLED_APPS = [
    "dashboard",
    "mrjobs.jobs",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_ace",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.middleware.limit_forms",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# A large job's page keeps some fifty entries, and Django's default is 300 in all.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 2000},
    }
}

STATIC_URL = "/static/"
# Served straight from the installed apps and found on request: no collectstatic, no scan at start.
WHITENOISE_USE_FINDERS = WHITENOISE_AUTOREFRESH = True

TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "mrjobs",
    "DESCRIPTION": "Submit and follow jobs. Send the header Authorization: Bearer TOKEN.",
    "VERSION": __version__,
    "OAS_VERSION": "3.1.0",
    "POSTPROCESSING_HOOKS": [],  # The default one cannot read plain JSON Schema enums.
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": _log_level()},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # A refused request is the caller's to see, and its path may hold a sign-in code.
        "django.request": {"level": "ERROR"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        # Pages of traceback for each tick that misses the broker. The workers say it in a line.
        "celery.beat": {"level": "CRITICAL"},
    },
}
