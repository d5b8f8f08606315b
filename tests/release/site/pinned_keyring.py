"""A keyring with the one entry that the pinned configuration names."""

from keyring.backend import KeyringBackend


class Keyring(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return {("imbridge", "dingtalk"): "made-up-dingtalk-secret"}.get((service, username))

    def set_password(self, service, username, password):
        raise NotImplementedError
