"""What a node's runners may read, and the environment that they start with."""

import os
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import platformdirs

import mrjobs
from mrjobs.node.config import NodeConfig
from mrjobs.runner.process import Recipe, common_environment
from mrjobs.runner.wire import Rules

SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/proc",
    "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm",
)  # fmt: skip
# Not all of /etc, where services keep their passwords.
SETTINGS = (
    "alternatives", "fonts", "gai.conf", "group", "host.conf", "hosts", "ld.so.cache",
    "ld.so.conf", "ld.so.conf.d", "locale.alias", "localtime", "magic", "mime.types",
    "nsswitch.conf", "os-release", "passwd", "pki/ca-trust", "pki/tls/certs", "protocols",
    "resolv.conf", "services", "ssl/certs", "ssl/openssl.cnf", "timezone",
    "python{}.{}".format(*sys.version_info),
)  # fmt: skip
# They say where Python and its libraries are, and hold no secret.
SEARCH_PATHS = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
MODULE_ENDINGS = (".py", ".so", ".dist-info", ".egg-info", ".libs", "__pycache__")


def private_paths(config: NodeConfig) -> list[Path]:
    """What neither a script nor a dataset may reach, even inside a folder that is open to it."""
    paths = (config.home, platformdirs.user_data_path("mrjobs"), os.environ.get("MRJOBS_TLS_KEY"))
    return [Path(path).resolve() for path in paths if path]


def recipe_for(config: NodeConfig) -> Recipe:
    return Recipe(_environment(config), _rules(config))


def import_folders() -> list[Path]:
    """A runner's `sys.path`: ours, without the folder that we were started from."""
    entries = sys.path if sys.flags.safe_path else sys.path[1:]
    folders: list[str | Path] = [*filter(None, entries), Path(mrjobs.__file__).parent.parent]
    return list(dict.fromkeys(Path(folder).resolve() for folder in folders))


def given_environment(config: NodeConfig) -> dict[str, str]:
    """The variables that come from whoever runs the node, and can change a script's output."""
    return {name: os.environ[name] for name in ("TZ",) if name in os.environ} | config.environment


def _environment(config: NodeConfig) -> dict[str, str]:
    folders = (Path(sys.executable).parent, "/usr/local/bin", "/usr/bin", "/bin")
    return {
        "PATH": os.pathsep.join(map(str, folders)),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONUSERBASE": site.getuserbase(),
        **{name: os.pathsep.join(_searched(name)) for name in SEARCH_PATHS if _searched(name)},
        **common_environment(config.slots),
        **given_environment(config),
    }


def _searched(variable: str) -> list[str]:
    """Made absolute, since a runner has another working folder."""
    folders = os.environ.get(variable, "").split(os.pathsep)
    return [str(Path(folder).absolute()) for folder in folders if folder]


def _rules(config: NodeConfig) -> Rules:
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    installed = [Path(prefix).resolve() for prefix in prefixes]
    # Such a folder may be a whole checkout, with its history and its settings.
    loose = [
        folder
        for folder in import_folders()
        if folder.is_dir() and not any(map(folder.is_relative_to, installed))
    ]
    wanted: list[str | Path] = [
        *SYSTEM,
        *(f"/etc/{name}" for name in SETTINGS),
        *installed,
        *_searched("LD_LIBRARY_PATH"),
        *(module for folder in loose for module in _modules(folder)),
        *(root.url for root in config.roots if not root.shared),
        *config.allowed_paths,
    ]
    readable = without((Path(path).resolve() for path in wanted), private_paths(config))
    return Rules(
        readable=tuple(dict.fromkeys(map(bytes, readable))),
        listable=tuple(map(bytes, loose)),
        ports=config.allowed_ports,
    )


def without(paths: Iterable[Path], private: list[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder with a secret in it becomes everything else in it."""
    for path in paths:
        if not any(secret.is_relative_to(path) for secret in private):
            yield path
        elif path not in private:
            yield from without((each for each in _children(path) if not each.is_symlink()), private)


def _modules(folder: Path) -> list[Path]:
    if folder.name in ("site-packages", "dist-packages"):
        return [folder]
    return [
        child
        for child in _children(folder)
        if child.name.endswith(MODULE_ENDINGS) or os.path.exists(child / "__init__.py")  # noqa: PTH110
    ]


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
