"""A real Synapse on loopback: one for each test process, which it never outlives."""

import atexit
import functools
import hmac
import json
import secrets
import shutil
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from tests.held_port import held_port
from tests.tools import TOOLS, missing

DOMAIN = "example.test"
UPLOAD_LIMIT = 5 * 2**20
_PYTHON = TOOLS / "synapse/bin/python"
# Standard input closes however the tests end, even if they are killed.
_LAUNCHER = """
import os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
from synapse.app.homeserver import main
main()
"""
_UNLIMITED = {"per_second": 1000, "burst_count": 1000}


@functools.cache
def synapse():
    if not (TOOLS / "synapse/bin/synapse_homeserver").exists():
        missing("Synapse is not installed: run `make test`")
    server = Synapse()
    atexit.register(server.remove)
    server.start()
    server.admin_token = server.register("admin", admin=True)
    return server


class Synapse:
    """Its limit on messages is the default. It talks to no other server."""

    def __init__(self):
        # People act through an application service, which may speak as anyone and date an event.
        self.people_token = secrets.token_hex()
        self.people = set()
        self._secret = secrets.token_hex()
        self._folder = Path(tempfile.mkdtemp(prefix="synapse-"))
        self._process = None
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def start(self):
        with held_port() as port:
            self._start(port)

    def _start(self, port):
        self.url = f"http://127.0.0.1:{port}"
        log = self._folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [_PYTHON, "-c", _LAUNCHER, "--config-path", self._configure(port)],
                cwd=self._folder,
                env={},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return self._call("/_matrix/client/versions")
            except OSError:
                time.sleep(0.1)
        raise AssertionError(f"Synapse did not start:\n{log.read_text()[-3000:]}")

    def stop(self):
        if self._process:
            self._process.communicate(timeout=30)
            self._process = None

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def register(self, name, *, admin=False, display_name=None):
        """Make an ordinary account, and return its access token."""
        nonce = self._call("/_synapse/admin/v1/register")["nonce"]
        signed = "\0".join([nonce, name, "password", "admin" if admin else "notadmin"])
        account = {
            "nonce": nonce,
            "username": name,
            "displayname": display_name,
            "password": "password",
            "admin": admin,
            "mac": hmac.new(self._secret.encode(), signed.encode(), "sha1").hexdigest(),
        }
        return self._call("/_synapse/admin/v1/register", account)["access_token"]

    def _call(self, path, body=None):
        with self._http.open(self.url + path, body and json.dumps(body).encode(), 60) as response:
            return json.load(response)

    def _configure(self, port):
        people = {
            "id": "people",
            "url": None,
            "as_token": self.people_token,
            "hs_token": "unused",
            "sender_localpart": "people",
            "rate_limited": False,
            "namespaces": {"users": [{"regex": "@(?!bot|admin).*", "exclusive": False}]},
        }
        listener = {
            "port": port,
            "bind_addresses": ["127.0.0.1"],
            "type": "http",
            "resources": [{"names": ["client"], "compress": False}],
        }
        logging = {
            "version": 1,
            "handlers": {"console": {"class": "logging.StreamHandler"}},
            "root": {"level": "WARNING", "handlers": ["console"]},
        }
        config = {
            "server_name": DOMAIN,
            "listeners": [listener],
            "database": {"name": "sqlite3", "args": {"database": "synapse.db"}},
            "signing_key": f"ed25519 a_1 {self._secret[:43]}",
            "macaroon_secret_key": self._secret,
            "registration_shared_secret": self._secret,
            "app_service_config_files": [self._write("people.yaml", people)],
            "log_config": self._write("logging.yaml", logging),
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "bcrypt_rounds": 4,
            "max_upload_size": UPLOAD_LIMIT,
            "rc_registration": _UNLIMITED,
            "rc_login": {"address": _UNLIMITED, "account": _UNLIMITED},
            "rc_joins_per_room": _UNLIMITED,
            "rc_invites": {"per_user": _UNLIMITED},
        }
        return self._write("homeserver.yaml", config)

    def _write(self, name, settings):
        (self._folder / name).write_text(json.dumps(settings))
        return str(self._folder / name)
