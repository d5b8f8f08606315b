"""Run the bridge under the account's own service manager: systemd or launchd."""
