"""What only the real Gitea can show: the log of its own Actions, and a conflict."""

import asyncio

import aiohttp

from tests.adapters.forges.clients import client, open_one, with_branch
from tests.inprocess.clock import FakeClock

WORKFLOW = "on: push\njobs:\n  tests:\n    runs-on: linux\n    steps:\n      - run: make test\n"


async def fail_next_job(host, lines):
    """Act as a runner does."""
    joining = await host.call(
        "POST", f"/repos/{host.repository}/actions/runners/registration-token"
    )
    async with aiohttp.ClientSession(raise_for_status=True) as http:

        async def call(method, **body):
            url = f"{host.url}/api/actions/runner.v1.RunnerService/{method}"
            return await (await http.post(url, json=body)).json()

        runner = (await call("Register", name="r", labels=["linux"], **joining))["runner"]
        http.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
        while not (task := (await call("FetchTask")).get("task")):
            await asyncio.sleep(0.1)
        rows = [{"time": "2026-01-05T10:00:00Z", "content": line} for line in lines]
        await call("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
        await call("UpdateTask", state={"id": task["id"], "result": "RESULT_FAILURE"})


async def test_a_failed_job_has_its_log_and_a_lasting_conflict_is_reported(tmp_path):
    async with with_branch("gitea", tmp_path) as host, client(host) as forge:
        await host.push_as_colleague("main", {"cart.py": "other\n"})
        await host.push_as_colleague("fix/cart", {".gitea/workflows/ci.yml": WORKFLOW})
        pull = await open_one(forge)
        await fail_next_job(host, ["\x1b[31mFAILED test_total\x1b[0m", "1 failed"])
        (check,) = await forge.failed_checks(pull)
        assert check.url.startswith(f"{host.url}/{host.repository}/actions/runs/")
        assert await forge.log(check.job) == "FAILED test_total\n1 failed"

        assert not (await forge.get(1)).conflicts
        await FakeClock().advance(55)
        assert (await forge.get(1)).conflicts
