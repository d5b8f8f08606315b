"""Take on work, whether a person, a schedule or an agent asks for it."""

from dataclasses import replace
from functools import partial

from imbridge.common import codes
from imbridge.common.values import Request, Task
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.tasks.budgets import require_budget
from imbridge.tasks.services import Services

NEW = ""
"""The id of a task that is not stored yet."""

_PLACES_PER_MINUTE = 4  # told in one room; each takes quota from the answers


class Overloaded(Problem):
    """A refusal that may have to be repeated many times in a row."""


def submit(services: Services, task: Task, request: Request) -> Request:
    """Store and queue the request, and its task if that is `NEW`. Raises `Problem` at a limit."""
    store, limits, member = services.store, services.config.now.limits, request.member
    services.access.require(member, request.address, task)
    if len(services.queue) >= limits.queued_requests:
        raise Overloaded(
            phrase(
                "The queue is full, with {count} requests. This one was not taken, "
                "nor is any other until there is room.",
                count=len(services.queue),
            )
        )
    if not services.per_minute.allows(f"request {member.id}", limits.requests_per_minute):
        raise Overloaded(
            phrase(
                "That is more than {count} requests in a minute. This one was not taken, "
                "nor is any other until the minute is over.",
                count=limits.requests_per_minute,
            )
        )
    if request.needs_model:
        require_budget(services, member, task.project)
    with store.transaction(synced=True):
        if task.id == NEW:
            task = store_new(services, task)
        request = replace(request, task=task.id)
        if request.origin == "person":
            store.inbox.move_on(task.id)
        store.inbox.add(request)
        audit_request(services, task, request)
        store.after_commit(partial(_enqueue, services, request))
    return request


def store_new(services: Services, task: Task) -> Task:
    tasks = services.store.tasks
    task_id = None
    if not task.resume:
        task_id = services.runner.claim_spare(task.project, task.agent, task.model)
    while task_id is None or tasks.get(task_id):
        task_id = codes.task_id()
    task = replace(task, id=task_id)
    tasks.save(task)
    return task


def audit_request(services: Services, task: Task, request: Request) -> None:
    services.note(
        "request",
        task=task.id,
        project=task.project,
        person=request.member.id,
        room=request.address.room,
        origin=request.origin,
        mode=request.kind,
        text=request.text,
    )


def _enqueue(services: Services, request: Request) -> None:
    queue = services.queue
    queue.add(request)
    running = queue.running.get(request.task)
    if request.origin != "person" or (running and running.request is request):
        return
    outbox, address = services.outboxes[request.address.chat], request.address
    place, allows = _place_in_queue(services, request), services.per_minute.allows
    may_hint = allows(f"place {address.room}", _PLACES_PER_MINUTE)
    told = may_hint and outbox.send_if_quota(address, place, task=request.task)
    if not told and allows(f"busy {address.room}", 1):
        busy = phrase("Requests here are queued. Each will be answered in its turn.")
        outbox.send(address, place if queue.paused_by else busy)


def _place_in_queue(services: Services, request: Request) -> Phrase:
    queue = services.queue
    if queue.paused_by:
        return phrase("Queued. The bridge is paused, and this runs once it is resumed.")
    if request.task in queue.running:
        return phrase(
            "Queued as number {place} behind this task's current turn. "
            "`steer TEXT` joins the turn instead, and `stop` ends it.",
            place=queue.queued(request.task),
        )
    return phrase("Queued as number {place}.", place=len(queue))
