"""The certificate that the server's listeners present, if the operator gave one."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mrjobs.errors import UsageError


@dataclass(frozen=True)
class Certificates:
    certificate: Path
    key: Path
    authority: Path | None

    @classmethod
    def from_environment(cls) -> Self | None:
        certificate, key, authority = map(_file, ("CERT", "KEY", "CA"))
        if certificate is None and key is None:
            return None
        if certificate is None or key is None:
            raise UsageError("TLS needs both MRJOBS_TLS_CERT and MRJOBS_TLS_KEY")
        found = cls(certificate, key, authority)
        found.server_context()
        return found

    def server_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # The empty password keeps OpenSSL from prompting where nobody can answer.
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise UsageError(
                "MRJOBS_TLS_CERT and MRJOBS_TLS_KEY must be a PEM certificate and its "
                f"unencrypted key: {error}"
            ) from None
        return context


def _file(kind: str) -> Path | None:
    variable = f"MRJOBS_TLS_{kind}"
    if not os.environ.get(variable):
        return None
    path = Path(os.environ[variable]).absolute()
    if not path.is_file():
        raise UsageError(f"{variable} names {path}, which is not a file")
    return path
