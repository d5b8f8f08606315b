"""What must hold once the storm is over. Each breach is one line."""

from collections import Counter, defaultdict


async def breaches(team, jobs):
    started = Counter(map(int, (team.project / "started").read_text().split()))
    calls, turns = _by_person(team.audit("call")), _by_person(team.audit("turn"))
    approved = {d["call"] for d in team.audit("decision") if d["outcome"] == "approved"}
    found = []
    for job in jobs:
        person, runs = f"{job.chat.name}:{job.user}", started[job.number]
        released = [c for c in calls[person] if c["verdict"] == "allow" or c["call"] in approved]
        checks = {
            "has no result": (job.is_owed_a_result or calls[person]) and not job.results,
            "has results that differ": len(set(job.results)) > 1,
            "started twice": max(runs, len(calls[person]), len(turns[person])) > 1,
            "ran without its audit record": runs and not released,
            "ran without a click on Approve": runs and _lacks_approval(job),
            "was answered but never ran": "finished" in job.results and not runs,
        }
        found += [f"Job {job.number} of {person} {what}." for what, bad in checks.items() if bad]
    if (verified := await team.cli("audit", "verify")).returncode:
        found.append(f"The audit log does not verify: {verified.stdout}{verified.stderr}")
    if "Traceback" in team.log:
        found.append("The log has a traceback.")
    return found + [f"{chat.name}: {what}" for chat in team.chats for what in chat.violations]


def _lacks_approval(job):
    return job.button == "Deny" or (job.button == "Approve" and not job.clicks)


def _by_person(records):
    grouped = defaultdict(list)
    for record in records:
        grouped[record["person"]].append(record)
    return grouped
