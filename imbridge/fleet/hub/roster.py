"""Invite, label and remove runners. A running bridge then has to be told to look again."""

import math
from dataclasses import replace

from imbridge.common.codes import unique_id
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.config.fleet import FleetSettings
from imbridge.fleet.hub.credentials import bridge_keys, pinned_certificate
from imbridge.fleet.link.invitation import Invitation
from imbridge.fleet.link.keys import Keys
from imbridge.store import Store
from imbridge.store.runners import StoredRunner

MOST_RUNNERS = 1000


def invite(
    store: Store,
    home: Home,
    settings: FleetSettings,
    name: str,
    labels: tuple[str, ...],
    seconds: float,
) -> Invitation:
    """It replaces an earlier invitation of that name."""
    pinned, throwaway = pinned_certificate(settings, home), Keys()
    bridge_key, until = bridge_keys(home).public, store.clock.now() + seconds
    with store.transaction(synced=True):
        if (known := store.runners.get(name)) and known.invited_until is None:
            raise failure(f"{name} has joined already. `imbridge runner remove {name}` frees it.")
        if not known and len(store.runners.all()) >= MOST_RUNNERS:
            raise failure(f"A bridge takes at most {MOST_RUNNERS} runners.")
        login, key = throwaway.login().public, throwaway.public.hex()
        store.runners.save(StoredRunner(name, unique_id(), labels, login, key, until))
    url = settings.public_url
    return Invitation(name, url, bridge_key, pinned, math.ceil(until), throwaway.seed)


def relabel(store: Store, name: str, labels: tuple[str, ...]) -> None:
    with store.transaction(synced=True):
        store.runners.save(replace(_required(store, name), labels=labels))


def remove(store: Store, name: str) -> None:
    with store.transaction(synced=True):
        store.runners.remove(_required(store, name).name)


def _required(store: Store, name: str) -> StoredRunner:
    if runner := store.runners.get(name):
        return runner
    raise failure(f"There is no runner {name}. `imbridge runner list` lists them.")
