"""Run untether against the Telegram at `sys.argv[1]`. It has no setting for that address.

Its one other address, for a subscription's usage, needs a login, and the account has none.
"""

import sys

from untether.cli import main
from untether.telegram.client_api import HttpBotClient

root = sys.argv.pop()
construct = HttpBotClient.__init__


def construct_for_loopback(client, token, **options):
    construct(client, token, **options)
    client._base, client._file_base = f"{root}/bot{token}", f"{root}/file/bot{token}"


HttpBotClient.__init__ = construct_for_loopback
main()
