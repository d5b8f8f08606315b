"""What must hold for each job once the storm is over. Each breach is one line."""

import asyncio
import subprocess
from collections import Counter, defaultdict

from tests.owner import IMBRIDGE

# The others can look a post up, or take an idempotency key.
MAY_REPEAT = ("telegram", "dingtalk")


async def breaches(team, jobs, marks, answered_on_a_full_disk=lambda job: False):
    """`marks` are the files in which the jobs' script noted each start."""
    started = Counter(int(number) for file in marks for number in file.read_text().split())
    calls, turns = _by_person(team.audit("call")), _by_person(team.audit("turn"))
    approved = {d["call"] for d in team.audit("decision") if d["outcome"] == "approved"}
    found = []
    for job in jobs:
        runs, own = started[job.number], calls[job.person]
        commands = [call for call in own if ".sh " in call["input"][:14]]
        released = [c for c in commands if c["verdict"] == "allow" or c["call"] in approved]
        is_owed = job.is_owed_a_result or (own and not job.results)
        # The end of such a turn may be only in memory, so after a crash it is reported again.
        unsaved = answered_on_a_full_disk(job)
        results = [each for each in job.results if not (unsaved and each == "interrupted")]
        most_turns = job.requests + unsaved
        checks = {
            "has no result": is_owed and not job.is_done,
            "has results that differ": len(set(results)) > 1,
            "has its result twice": len(results) > 1 and job.chat.name not in MAY_REPEAT,
            "started twice": max(runs, len(commands)) > 1 or len(turns[job.person]) > most_turns,
            "ran without its audit record": runs and not released,
            "ran without a click on Approve": runs and _lacks_approval(job),
            "was answered but never ran": "finished" in job.results and not runs,
        }
        found += [
            f"Job {job.number} ({job.kind}) of {job.person} {what}: {_seen(job)}"
            for what, is_broken in checks.items()
            if is_broken
        ]
    if "Traceback" in team.log:
        found.append("The log has a traceback.")
    found += await _verify_audit_log(team)
    return found + [f"{chat.name}: {what}" for chat in team.chats for what in chat.violations]


async def _verify_audit_log(team):
    process = await asyncio.create_subprocess_exec(
        *(*team.prefix, IMBRIDGE, "audit", "verify"),
        env=team.owner.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    printed = (await process.communicate())[0].decode()
    return [f"The audit log does not verify: {printed}"] if process.returncode else []


def _seen(job):
    return [message.text[:300] for message in job.messages]


def _lacks_approval(job):
    return job.button == "Deny" or (job.button == "Approve" and not job.clicks)


def _by_person(records):
    grouped = defaultdict(list)
    for record in records:
        grouped[record["person"]].append(record)
    return grouped
