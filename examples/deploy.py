"""A deploy script that asks the team first: python deploy.py ROOM VERSION"""

import sys
from pathlib import Path

from imbridge.api import Denied, connect

team = connect(room=sys.argv[1], name="deploy")


@team.guard(reason="changes what customers get")
def deploy(version: str, target: str = "production") -> None:
    Path(f"{target}.txt").write_text(version)


try:
    deploy(sys.argv[2])
except Denied as denial:
    sys.exit(f"Not deployed: {denial}")
