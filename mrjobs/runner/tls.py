"""TLS between hosts, from `MRJOBS_TLS_CERT`, `MRJOBS_TLS_KEY` and `MRJOBS_TLS_CA`."""

import functools
import os
import ssl
from urllib.parse import parse_qsl, urlencode, urlsplit

from mrjobs.errors import UsageError


def authority() -> str | None:
    return os.environ.get("MRJOBS_TLS_CA") or None


def client_context() -> ssl.SSLContext:
    """Trusts the cluster's own authority if one is named, and otherwise the system's."""
    return _client_context(authority())


def server_context() -> ssl.SSLContext | None:
    certificate, key = os.environ.get("MRJOBS_TLS_CERT"), os.environ.get("MRJOBS_TLS_KEY")
    if not certificate and not key:
        return None
    if not certificate or not key:
        raise UsageError("TLS needs both MRJOBS_TLS_CERT and MRJOBS_TLS_KEY")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise UsageError(f"cannot use MRJOBS_TLS_CERT with MRJOBS_TLS_KEY: {error}") from None
    return context


def verified_broker_url(broker_url: str) -> str:
    """Left alone, Celery would accept any certificate from a TLS broker."""
    url = urlsplit(broker_url)
    if url.scheme != "rediss":
        return broker_url
    options = {"ssl_cert_reqs": "required", **dict(parse_qsl(url.query))}
    if trusted := authority():
        options["ssl_ca_certs"] = trusted
    return url._replace(query=urlencode(options)).geturl()


@functools.cache
def _client_context(trusted: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=trusted)
    except OSError as error:
        raise UsageError(f"cannot use MRJOBS_TLS_CA: {error}") from None
