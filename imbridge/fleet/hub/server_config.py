"""The configuration of nats-server. It uses nothing newer than version 2.9.

Each runner has an account of its own. Permissions within one account are not enough: a reply's
subject is not checked, so one runner could have messages put into another's stream.
"""

import json
from collections.abc import Iterable

from imbridge.config.fleet import FleetSettings
from imbridge.fleet.hub.credentials import ServerCertificate
from imbridge.fleet.hub.roster import MOST_RUNNERS
from imbridge.fleet.link.broker import DOWN, INBOX, STREAM_BYTES, UP
from imbridge.fleet.link.channel import FRAME_BYTES
from imbridge.fleet.link.handshake import BEAT, JOIN
from imbridge.fleet.link.keys import Keys
from imbridge.store.runners import StoredRunner

PID_FILE = "server.pid"

_ACCOUNT_BYTES = 4 * STREAM_BYTES
_MOST_CONNECTIONS = 32  # of one account; those that were cut count until a ping fails
_WAIT_SECONDS = 10  # for a handshake


def server_config(
    settings: FleetSettings,
    certificate: ServerCertificate | None,
    keys: Keys,
    runners: Iterable[StoredRunner],
) -> str:
    # With no user at all, the server would let anyone in.
    accounts = {"none": {"users": [{"nkey": keys.login().public}]}}
    config = {
        **_listeners(settings, certificate),
        "pid_file": PID_FILE,
        "max_payload": 2 * FRAME_BYTES,
        "max_pending": _ACCOUNT_BYTES,
        "max_subscriptions": 16,
        "ping_interval": "10s",
        "authorization": {"timeout": _WAIT_SECONDS},
        "jetstream": {"store_dir": ".", "max_mem": MOST_RUNNERS * _ACCOUNT_BYTES, "max_file": 0},
        "accounts": accounts | {f"r{each.account}": _account(each, keys) for each in runners},
    }
    return json.dumps(config, indent=1, ensure_ascii=False)


def _listeners(settings: FleetSettings, certificate: ServerCertificate | None) -> dict[str, object]:
    public: dict[str, object] = {"listen": settings.listen}
    if certificate:
        files = {"cert_file": str(certificate.file), "key_file": str(certificate.key_file)}
        public["tls"] = files | {"timeout": _WAIT_SECONDS}
    if not settings.uses_websocket:
        return public
    websocket = public if certificate else public | {"no_tls": True}
    return {"host": "127.0.0.1", "port": -1, "websocket": websocket}  # any port, for the bridge


def _account(runner: StoredRunner, keys: Keys) -> dict[str, object]:
    subjects = [JOIN] if runner.invited_until else [BEAT, UP, f"$JS.ACK.{DOWN}.>"]
    # The bridge's inboxes are in this account too, and hold nothing of any other runner.
    permissions = {"publish": subjects, "subscribe": [f"{INBOX}.{DOWN}", f"{INBOX}.*.*"]}
    return {
        "jetstream": {"max_mem": _ACCOUNT_BYTES, "max_file": 0},
        "limits": {"max_connections": _MOST_CONNECTIONS},
        "users": [
            {"nkey": keys.login(runner.account).public},
            {"nkey": runner.login, "permissions": permissions},
        ],
    }
