"""The pinned configuration that uses every key, and what the owner's commands make of it."""

import json
import tomllib

from tests.release.released import FIXTURES, SITE

TEXT = (FIXTURES / "config.toml").read_text()
TABLES = tomllib.loads(TEXT)

_COMMANDS = ("npm test", "git push", "cat vault/key", "curl https://a.example.org", "touch a", "ls")


def describe_effects(owner):
    """None of these commands connects to anything."""
    owner.write(TEXT)
    folder = owner.account / "imbridge"
    (folder / ".env").write_text("SLACK_APP_TOKEN=xapp-made-up\nMODEL_KEY=made-up-model-key\n")
    (folder / "telegram.token").write_text("7000001:made-up-telegram-token\n")
    (owner.account / "wiki").mkdir()
    owner.env |= {"PYTHONPATH": str(SITE), "PYTHON_KEYRING_BACKEND": "pinned_keyring.Keyring"}

    def printed(*arguments, **options):
        done = owner.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def verdicts(project):
        lines = "".join(json.dumps({"command": command}) + "\n" for command in _COMMANDS)
        found = printed("policy", "check", "--jsonl", "--workspace", project, input=lines)
        judged = (json.loads(line)["verdict"] for line in found.splitlines())
        return dict(zip(_COMMANDS, judged, strict=True))

    return {
        "people": [" ".join(line.split()[:2]) for line in printed("users").splitlines()[1:]],
        "verdicts": {name: verdicts(owner.account / name) for name in TABLES["projects"]},
    }
