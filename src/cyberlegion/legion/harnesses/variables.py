"""Which of its spawner's variables a unit gets, so that it reaches the same services.

A pane starts with the multiplexer's environment, which may be days old. To that we add the way onto the
network, the harness's own settings and keys, and the variables that its settings files name. They are
read from the caller at each launch, and never kept. A hosted unit's server may have been started for
another repository, so such a unit gets nearly all of its spawner's variables instead.
"""

from __future__ import annotations

import os
import re

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB, read_file
from cyberlegion.legion import harnesses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from cyberlegion.legion.harnesses.base import Harness
    from cyberlegion.legion.harnesses.launching import Order

# The starts of the names of each cloud's credentials.
CLOUDS = {
    "aws": ("AWS_",),
    "azure": ("AZURE_",),
    "google": ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "CLOUD_ML_REGION", "VERTEX_"),
}

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "GRPC_PROXY", "WS_PROXY", "WSS_PROXY")
_NETWORK = (
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_ENV_PROXY",
    "NODE_USE_SYSTEM_CA",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)
# Set where a harness's sandbox has put in a proxy of its own, which serves only that session.
_SANDBOX_PROXY_MARKERS = ("SANDBOX_RUNTIME", "CODEX_NETWORK_PROXY_ACTIVE")

# Never passed on for being named in a file: who and where a process is, and what it may do or must load.
_WITHHELD = (
    r"(CYBERLEGION|CYBER_MUX|TMUX|HERDR|ZELLIJ|TERM|CLAUDE_CODE|GEMINI_CLI|SANDBOX|LD|DYLD)(_.*)?"
    r"|HOME|USER|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|TMPDIR|STY|COLUMNS|LINES|SSH_(TTY|CLIENT|CONNECTION)"
    r"|GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX)|IS_SANDBOX|NODE_OPTIONS|NODE_TLS_REJECT_UNAUTHORIZED"
    # A harness's own switches can't all be known, so among its names only a key or an address passes.
    r"|(CLAUDE|CODEX|COPILOT|CURSOR|GEMINI|OPENCODE)_(?!.*(KEY|TOKEN|SECRET|URL)$).*"
)
# $NAME, ${NAME}, ${NAME:-default}, ${env:NAME} and {env:NAME}.
_REFERENCE = r"(?:\{env:|\$\{?(?!env:))(\w+)"


def inherited(harness: Harness, order: Order) -> dict[str, str]:
    env = order.env
    names = {name for name in env if name.startswith(harness.settings_variables) or name.upper() in _NETWORK}
    names.update(name for name in env if name.upper() in _PROXIES)
    if needed := harness.needed_variables(order) & env.keys():
        private = harnesses.session_variables()
        names.update(name for name in needed if name not in private and not re.fullmatch(_WITHHELD, name))
    if any(env.get(marker) for marker in _SANDBOX_PROXY_MARKERS):
        names = {name for name in names if name.upper() not in _PROXIES}
    return {name: env[name] for name in sorted(names)}


def for_hosted(env: Mapping[str, str]) -> dict[str, str]:
    """With every harness's settings and keys, since the unit may start any of them in turn."""
    from cyberlegion.mux import hosting

    if hosting.is_sandboxed(env) or any(env.get(marker) for marker in _SANDBOX_PROXY_MARKERS):
        return {}  # These describe the sandbox.
    starts = tuple(start for name in harnesses.AGENTS for start in harnesses.load(name).settings_variables)
    settings = starting_with(starts, env).difference(harnesses.session_variables())
    return hosting.for_a_pane(env) | {name: env[name] for name in settings} | {hosting.GIVEN_VARIABLE: ""}


def superseded(own: Mapping[str, str]) -> list[str]:
    """The multiplexer's variables that would outrank these: its `https_proxy` beats our `HTTPS_PROXY`."""
    given = [name for name in own if name.upper() in _PROXIES]
    return [spelling for name in given for spelling in (name.upper(), name.lower())]


def starting_with(starts: tuple[str, ...], env: Mapping[str, str]) -> set[str]:
    return {name for name in env if name.startswith(starts)}


def referred_to(texts: Iterable[str]) -> set[str]:
    """The variables that these settings put in place of a reference."""
    return {name for text in texts for name in re.findall(_REFERENCE, text)}


def in_project(order: Order, *names: str) -> list[str]:
    """The paths of those names in the unit's folder and in each above it."""
    folders = [order.cwd]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return [os.path.join(folder, name) for folder in folders for name in names]


def in_arguments(order: Order) -> list[str]:
    """The paths of the JSON files that the harness's arguments name."""
    words = [word.rpartition("=")[2].removeprefix("@") for word in order.args]
    return [os.path.join(order.cwd, word) for word in words if word.endswith(".json")]


def texts_of(paths: Iterable[str]) -> list[str]:
    texts = []
    for path in paths:
        try:
            texts.append(read_file(path, 64 * MIB))
        except CodedError:
            pass  # Most don't exist, and the harness will say what is wrong with one that does.
    return texts
