"""Put each secret where the owner chose."""

from collections.abc import Mapping

from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.config.saving import write_private
from imbridge.config.secrets import save_in_keyring
from imbridge.config.sources import read_text, read_variables
from imbridge.wizard.bot import variable_for


def keep(place: str, home: Home, chat: str, secrets: Mapping[str, str]) -> dict[str, object]:
    """Store the secrets, and return what stands for each in the configuration."""
    return {key: _keep(place, home, chat, key, secret) for key, secret in secrets.items()}


def _keep(place: str, home: Home, chat: str, key: str, secret: str) -> object:
    name = f"{chat}_{key}"
    match place:
        case "file":
            write_private(home.config_file.with_name(name), f"{secret}\n")
            return {"file": name}
        case "keyring":
            save_in_keyring(name, secret)
            return {"keyring": name}
        case "dotenv":
            from dotenv import set_key

            # Not SLACK_BOT_TOKEN: another program's variable of that name would win over it.
            variable = f"IMBRIDGE_{name}".upper().replace("-", "_")
            write_private(home.env_file, read_text(home.env_file) if home.env_file.exists() else "")
            set_key(home.env_file.resolve(), variable, secret)
            return {"env": variable}
        case "env":
            variable = variable_for(chat, key)
            if read_variables(home).get(variable, "").strip() != secret:
                raise misconfigured(f"To leave it in the environment, set {variable} first.")
            return {"env": variable}
    return secret
