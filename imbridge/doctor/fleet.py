"""Check the bridge's NATS server and its runners, or on a runner its way to the bridge."""

import asyncio
import re
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cryptography import x509

from imbridge.common.paths import Home
from imbridge.config.fleet import FleetSettings, is_among, is_loopback
from imbridge.config.model import Config
from imbridge.config.runner import unused_on_bridge, unused_on_runner
from imbridge.doctor.report import warning
from imbridge.fleet.hub.credentials import (
    ServerCertificate,
    bridge_keys,
    pinned_certificate,
    server_certificate,
)
from imbridge.fleet.hub.server import server_command
from imbridge.fleet.hub.server_config import server_config
from imbridge.fleet.link.broker import Broker, LinkDown, connected
from imbridge.fleet.worker.membership import Membership
from imbridge.fleet.worker.uplink import check_link
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem
from imbridge.store import Store

_OLDEST = (2, 9)
_FIXED = ((2, 11, 14), (2, 12, 5))  # CVE-2026-27889, in each line that was kept up
_RENEW_DAYS = 14
_SECONDS = 30


async def check_runners(
    config: Config, home: Home, machines: list[dict[str, Any]] | None
) -> AsyncIterator[Finding]:
    """`machines` is the running bridge's list, if it is running."""
    if config.fleet:
        async for finding in _check_bridge(config.fleet, config, home, machines):
            yield finding
    else:
        yield await _check_membership(home)
    unused = unused_on_bridge if config.fleet else unused_on_runner
    for name, project in config.projects.items():
        for text in unused(name, project):
            yield warning(text, "Move them to the other file.")


async def _check_bridge(
    settings: FleetSettings, config: Config, home: Home, machines: list[dict[str, Any]] | None
) -> AsyncIterator[Finding]:
    try:
        command, keys = server_command(settings), bridge_keys(home)
        certificate = server_certificate(settings, home)
        with closing(Store(home)) as store:
            runners = store.runners.all()
        yield await asyncio.to_thread(_check_version, command, settings)
        text = server_config(settings, certificate, keys, runners)
        yield await asyncio.to_thread(_check_config, command, text)
    except (Problem, OSError, subprocess.TimeoutExpired) as problem:
        yield Finding(False, str(problem))
        return
    yield _check_encryption(settings, certificate)
    if machines is None:
        yield _check_port(settings)
    else:
        pinned = pinned_certificate(settings, home)
        try:
            async with connected(Broker(settings.public_url, pinned), keys.login()):
                yield Finding(True, f"the server answers at {settings.public_url}")
        except LinkDown as error:
            fix = "Check `url`, the firewall and any proxy. Runners may reach it all the same."
            yield warning(f"{settings.public_url} cannot be reached from here: {error}", fix)
    for name, project in config.projects.items():
        fitting = {r.name for r in runners if is_among(project.runners, r.name, r.labels)}
        if project.runners:
            for finding in _check_project(name, fitting, machines):
                yield finding


async def _check_membership(home: Home) -> Finding:
    try:
        membership = Membership.read(home)
        version = await check_link(membership)
    except LinkDown as error:
        fix = (
            "Is `imbridge connect` running there? Behind a proxy, the bridge needs a wss:// `url`."
        )
        return Finding(False, f"{membership.url} cannot be reached: {error}", fix)
    except Problem as problem:
        return Finding(False, str(problem))
    text = (
        f"the bridge at {membership.url}, with imbridge {version}, knows this as {membership.name}"
    )
    return Finding(True, text)


def _check_version(command: tuple[str, ...], settings: FleetSettings) -> Finding:
    said = _run(*command, "--version").stdout
    fix = "Install a current release of nats-server, and name it with `command` under [fleet]."
    if not (found := re.search(r"(\d+)\.(\d+)\.(\d+)", said)):
        return Finding(False, f"{command[0]} does not say its version", fix)
    version, name = tuple(map(int, found.groups())), f"nats-server {found[0]}"
    if version < _OLDEST:
        return Finding(False, f"{name} is too old: 2.9 is the first that works", fix)
    if version >= _FIXED[1] or _FIXED[0] <= version < _FIXED[1][:2]:
        return Finding(True, f"{name} is installed")
    if settings.uses_websocket:
        text = f"{name} is old: anyone who reaches its WebSocket can crash it (CVE-2026-27889)"
    else:
        text = f"{name} is old, and lacks security fixes: keep it off networks that strangers reach"
    return warning(text, fix)


def _check_config(command: tuple[str, ...], text: str) -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "server.conf")).write_text(text, "utf-8")
        done = _run(*command, "-t", "-c", str(file))
    if done.returncode:
        return Finding(False, f"nats-server refuses its configuration: {done.stderr.strip()}")
    return Finding(True, "it accepts its configuration, with an account for each runner")


def _check_encryption(settings: FleetSettings, certificate: ServerCertificate | None) -> Finding:
    if not certificate:
        only = "the proxy ends TLS" if settings.behind_proxy else "no other machine can join"
        return Finding(True, f"it listens on loopback, without TLS, so {only}")
    if not settings.certificate:
        return Finding(True, "TLS is required, with the bridge's own certificate, which tokens pin")
    end = x509.load_der_x509_certificate(certificate.der).not_valid_after_utc
    if (days := (end - datetime.now(UTC)).days) < _RENEW_DAYS:
        text = f"{certificate.file} is valid only until {end:%F}"
        return Finding(False, text, "Renew it, and restart the bridge.", fatal=days < 0)
    return Finding(True, f"TLS is required, with {certificate.file}, until {end:%F}")


def _check_port(settings: FleetSettings) -> Finding:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        fix = "Choose another `listen`. Debian starts a nats-server service of its own on 4222."
        return Finding(False, f"nothing can listen on {settings.listen}: {error.strerror}", fix)
    where = "" if is_loopback(settings.host) else ", and other machines will be able to reach it"
    return Finding(True, f"{settings.listen} is free{where}")


def _check_project(
    project: str, fitting: set[str], machines: list[dict[str, Any]] | None
) -> Iterator[Finding]:
    if not fitting:
        fix = "Run `imbridge runner invite NAME`, or `imbridge runner label NAME LABEL`."
        yield warning(f"no runner matches `runners` of {project}, so its tasks would wait", fix)
    for machine in (each for each in machines or () if each["name"] in fitting):
        name, state = machine["name"], machine["state"]
        if state != "online":
            yield warning(f"runner {name} is {state}", f"Run `imbridge doctor` on {name}.")
        elif project not in machine["projects"]:
            yield warning(f"runner {name} lacks {project}", f"Add [projects.{project}] there.")
        else:
            yield Finding(True, f"runner {name} is online, and has {project}")


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, capture_output=True, text=True, errors="replace", timeout=_SECONDS, check=False
    )
