"""A CI job's last step: make test 2>&1 | tee test.log || python fix_failed_ci.py test.log

It needs only Python. Set IMBRIDGE_URL, IMBRIDGE_TOKEN, BRANCH and RUN_ID.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

task = {
    "text": "The tests failed on this branch. Find the cause, fix it, and open a pull request.",
    "base": os.environ["BRANCH"],
    "quotes": [Path(sys.argv[1]).read_text(errors="replace")[-200_000:]],
}
headers = {
    "Authorization": f"Bearer {os.environ['IMBRIDGE_TOKEN']}",
    "Content-Type": "application/json",
    "Idempotency-Key": os.environ["RUN_ID"],  # a job that is run again starts no second task
}
request = Request(f"{os.environ['IMBRIDGE_URL']}/api/tasks", json.dumps(task).encode(), headers)
with urlopen(request, timeout=120) as response:
    print(f"Task {json.load(response)['task']} is looking into it.")
sys.exit(1)  # the job has still failed
