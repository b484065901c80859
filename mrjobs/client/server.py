"""Finding the server, and the token to show it."""

import json
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from mrjobs.errors import MrjobsError, Unreachable, UsageError
from mrjobs.home import home_folder

CLIENT_FILE = "client.json"
CLIENT_FILE_VERSION = 1


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)
    ca: str = ""
    hint: str = ""  # What to try when it does not answer.


def find_server(url: str | None = None, token: str | None = None) -> Server:
    """From the arguments, else the environment, else what `mrjobs up` left in the home."""
    url = url or os.environ.get("MRJOBS_URL")
    token = token or os.environ.get("MRJOBS_TOKEN")
    own = _own_server()
    if not url and own is None:
        raise Unreachable(
            f"no server has been started in {home_folder()}; start one with `mrjobs up`, name one "
            "with MRJOBS_URL and MRJOBS_TOKEN, or use `mrjobs run`, which needs none"
        )
    # This home's token goes to this home's server only.
    if own and (not url or _checked(url) == own.url):
        server = own
    else:
        server = Server(_checked(url or ""), "", hint="check the address, and that it is running")
    token = (token or server.token).strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"set MRJOBS_TOKEN to a personal token; make one at {server.url}/account/")
    return Server(server.url, token, os.environ.get("MRJOBS_TLS_CA") or server.ca, server.hint)


def _own_server() -> Server | None:
    path = home_folder() / CLIENT_FILE
    try:
        stored = json.loads(path.read_bytes())
        if stored.get("version", CLIENT_FILE_VERSION) > CLIENT_FILE_VERSION:
            raise MrjobsError(f"{path} was written by a newer mrjobs; upgrade this one")
        url, token = _checked(stored["url"]), str(stored["token"])
        return Server(url, token, stored.get("ca") or "", "start it with `mrjobs up`")
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise MrjobsError(f"{path} is damaged; `mrjobs up` writes it anew") from None


def _checked(url: str) -> str:
    """The address without a final slash or `/api`, which people paste along with it."""
    url = url.strip().rstrip("/").removesuffix("/api")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-~]+", url):
        raise UsageError(f"{url!r} is not a server's address; write it as http://HOST:8000")
    return url
