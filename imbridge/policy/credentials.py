"""Which of the account's files no agent may touch."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from imbridge.plugins.manifests import all_manifests

# People type keys and passwords at prompts.
_HISTORIES = (
    *(".bash_history", ".zsh_history", ".zhistory", ".histfile", ".sh_history", ".ash_history"),
    *(".history", ".local/share/fish/fish_history", ".local/share/atuin", ".python_history"),
    *(".ipython/profile_default/history.sqlite", ".node_repl_history", ".irb_history"),
    *(".psql_history", ".mysql_history", ".sqlite_history", ".rediscli_history", ".dbshell"),
)
# Their profiles hold cookies, and the console's token.
_BROWSERS = (
    *(f".config/google-chrome{channel}" for channel in ("", "-beta", "-unstable")),
    *(f".config/microsoft-edge{channel}" for channel in ("", "-beta", "-dev")),
    *(".config/chromium", ".config/BraveSoftware", ".config/vivaldi", ".config/opera"),
    *(".mozilla", ".config/mozilla", ".librewolf", ".zen", ".local/share/epiphany"),
    *(f"snap/{name}" for name in ("brave", "chromium", "firefox", "opera", "vivaldi")),
    *(".var/app/com.brave.Browser", ".var/app/com.google.Chrome", ".var/app/com.microsoft.Edge"),
    *(".var/app/org.chromium.Chromium", ".var/app/org.mozilla.firefox"),
    *(".var/app/com.opera.Opera", ".var/app/com.vivaldi.Vivaldi"),
    *(".var/app/io.gitlab.librewolf-community", ".var/app/app.zen_browser.zen"),
)
COMMON_STORES = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".password-store",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".config/git/credentials",
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    *_BROWSERS,
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".local/share/python_keyring",
    "Library/Keychains",
    *_HISTORIES,
)
"""Those that belong to no adapter, relative to the account's home folder."""

# Each variable, and the usual place of the file or folder that it names.
_MOVED_BY = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "DOCKER_CONFIG": ".docker",
    "HF_HOME": ".cache/huggingface",
    "ZDOTDIR": ".",
    "HISTFILE": ".bash_history",
    "GNUPGHOME": ".gnupg",
    "KUBECONFIG": ".kube",
    "AWS_SHARED_CREDENTIALS_FILE": ".aws",
    "AZURE_CONFIG_DIR": ".azure",
    "CLOUDSDK_CONFIG": ".config/gcloud",
    "GH_CONFIG_DIR": ".config/gh",
    "GLAB_CONFIG_DIR": ".config/glab-cli",
    "NETRC": ".netrc",
    "PGPASSFILE": ".pgpass",
    "PASSWORD_STORE_DIR": ".password-store",
}


@cache
def credential_stores() -> tuple[str, ...]:
    """With those of every installed adapter, which hands its own login back into the sandbox."""
    declared = (store for manifest in all_manifests() for store in manifest.private)
    return tuple(dict.fromkeys((*COMMON_STORES, *declared)))


def moved_credential_stores(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """Where variables such as XDG_CONFIG_HOME put the stores. Some may not exist."""
    account = Path(environ.get("HOME") or Path.home())
    moved: list[Path] = []
    declared = (pair for manifest in all_manifests() for pair in manifest.moved_by.items())
    for variable, usual in (*declared, *_MOVED_BY.items()):
        if variable not in environ:
            continue
        stores = [Path(store) for store in credential_stores() if Path(store).is_relative_to(usual)]
        for value in environ.get(variable, "").split(os.pathsep):
            if value.startswith(("/", "~/")):
                place = account / value.removeprefix("~/")
                moved += (place / store.relative_to(usual) for store in stores)
    # `HISTFILE=/dev/null` is how a history is switched off.
    return tuple(
        path
        for path in dict.fromkeys(moved)
        if not (account.is_relative_to(path) or path.is_relative_to("/dev") or path == Path("/tmp"))
    )
