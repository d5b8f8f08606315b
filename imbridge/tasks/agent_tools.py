"""The tools that an agent has through `imbridge-chat`: posts, files, subtasks and schedules."""

from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from operator import attrgetter

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.approvals.request import ApprovalRequest
from imbridge.audit import AuditError, AuditLog
from imbridge.common.codes import unique_id
from imbridge.common.values import Request, shortened
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.delivery.compose import Markdown
from imbridge.gate.gate import Gate
from imbridge.ports import teammate
from imbridge.ports.agent import Question
from imbridge.ports.calls import Read, ToolCall
from imbridge.ports.chat import File, Person, Quote
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Publish, combined
from imbridge.ports.risk import Effect, Risk
from imbridge.publish.publisher import Publisher
from imbridge.store import Store
from imbridge.tasks.admission import NEW, Admission
from imbridge.tasks.host_tools import call_tool
from imbridge.tasks.real_screen import use_real_screen
from imbridge.tasks.schedules import Scheduler, due_time
from imbridge.turn.context import TurnContext
from imbridge.turn.prompt import PromptBuilder, as_quote
from imbridge.util.clock import Clock
from imbridge.util.throttle import Throttle

_ACTS_PER_MINUTE = 30
_LARGEST_FILE = 50 * 10**6
_REMEMBERED_TURNS = 20
_WILL_PUBLISH = (
    "Noted. When your turn has ended, the bridge asks people to approve the push, and tells them "
    "the outcome. Do not ask again, and do not say that it is published."
)
_UNATTENDED_TURNS = 10  # beyond these, a chain of wake-ups is a recurring job by another name


class AgentTools:
    """Carries out what an agent asks of the bridge, on behalf of the turn's requester."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        audit: AuditLog,
        access: Access,
        gate: Gate,
        approvals: Approvals,
        admission: Admission,
        scheduler: Scheduler,
        prompts: PromptBuilder,
        publisher: Publisher,
        clock: Clock,
    ) -> None:
        self._config = config
        self._store = store
        self._audit = audit
        self._access = access
        self._gate = gate
        self._approvals = approvals
        self._admission = admission
        self._scheduler = scheduler
        self._prompts = prompts
        self._publisher = publisher
        self._clock = clock
        self._acts = Throttle(60)

    async def act(self, turn: TurnContext, act: teammate.Act) -> str:
        self._record(turn, act)
        match act:
            case teammate.PostUpdate(text):
                turn.outbox.send(turn.request.address, Markdown(text), task=turn.request.task)
                turn.transcript.posted(text)
                return "Posted."
            case teammate.SendFile() | teammate.PostPicture():
                return await self._send_file(turn, act)
            case teammate.ReadThread():
                return await self._thread(turn)
            case teammate.AskPerson(text, options):
                return await self.ask(turn, Question(text, options)) or "Nobody answered."
            case teammate.StartSubtask():
                return await self._subtask(turn, act)
            case teammate.WakeUp():
                return await self._wake_up(turn, act)
            case teammate.Recur():
                return await self._recur(turn, act)
            case teammate.CallTool():
                return await call_tool(self._gate, self._config.now.tools, turn, act)
            case teammate.UseRealScreen():
                return await use_real_screen(self._gate, self._approvals, turn, act)
            case Publish():
                await self._publisher.forge_remote(turn, act)
                turn.to_publish = combined([turn.to_publish, act])
                return _WILL_PUBLISH

    def _record(self, turn: TurnContext, act: teammate.Act) -> None:
        task, person = turn.request.task, turn.request.member.id
        if not self._acts.allows(task, _ACTS_PER_MINUTE):
            raise Problem(phrase("A task can act {count} times a minute.", count=_ACTS_PER_MINUTE))
        fields = {"name": act.picture.name} if act.kind == "picture" else asdict(act)
        given = [str(value) for name, value in fields.items() if value and name != "kind"]
        try:
            self._audit.append("act", task=task, person=person, act=act.kind, input=given)
        except AuditError as error:
            raise Problem(phrase("The audit log cannot be written, so this was denied.")) from error

    async def _send_file(
        self, turn: TurnContext, act: teammate.SendFile | teammate.PostPicture
    ) -> str:
        file = act.picture if act.kind == "picture" else await self._read_file(turn, act.path)
        await turn.outbox.send_file(turn.request, file)
        return "Sent."

    async def _read_file(self, turn: TurnContext, path: str) -> File:
        runtime = turn.runtime
        limit = min(_LARGEST_FILE, turn.outbox.chat.abilities.upload_limit)
        # Nobody is asked about what could never be sent.
        if not await runtime.file_size(path, limit):
            raise Problem(phrase("`{path}` is empty.", path=path))
        call = ToolCall(unique_id(), "send-file", Read((path,)), runtime.folder)
        await self._gate.authorize(turn, partial(runtime.assess, call))
        return await runtime.read_file(path, limit)

    async def _thread(self, turn: TurnContext) -> str:
        request = turn.request
        quotes = [*await self._prompts.thread_history(request, None)]
        if not quotes:  # most platforms let a bot read nothing but what it was sent
            for each, answer in self._store.inbox.conversation(request.task, _REMEMBERED_TURNS):
                quotes += (*each.quotes, as_quote(each))
                quotes += [Quote(Person(""), answer, from_bridge=True)] if answer else []
        return "\n".join(self._prompts.quoted(request.address.chat, quotes))

    async def _subtask(self, turn: TurnContext, act: teammate.StartSubtask) -> str:
        parent, asked = turn.task, turn.request
        own = self._access.require(asked.member, asked.address, parent)
        name, project = self._project_for(asked, act.project or parent.project)
        agents = (project.agent, *project.agents)
        agent = act.agent or (parent.agent if parent.agent in agents else project.agent)
        if agent not in agents:
            raise Problem(
                phrase("The agents for this project are: {names}.", names=", ".join(agents))
            )
        if parent.depth >= (depth := self._config.now.limits.subtask_depth):
            raise Problem(phrase("Subtasks can be at most {depth} deep.", depth=depth))
        model = parent.model if agent == parent.agent else None
        task = replace(parent, id=NEW, agent=agent, model=model, title=act.text, resume=None)
        task = replace(task, parent=parent.id, depth=parent.depth + 1)
        if name != parent.project:
            task = replace(task, project=name, folder=project.folder, base=None)
            if not _reaches_no_further(project, own):
                reason = phrase(
                    "starts a task in `{project}`, which has other limits", project=name
                )
                effect = Effect(Risk.UNKNOWN, reason)
                await self._gate.authorize_action(turn, "Subtask", act.text, effect)
        request = Request(unique_id(), NEW, asked.member, asked.address, act.text, origin="agent")
        started = self._admission.submit(task, request).task
        title = shortened(turn.outbox.composer.text(act.text), 200)
        news = phrase("Started subtask `{task}`: {text}", task=started, text=title)
        turn.outbox.send(asked.address, news, task=started)
        return f"Started subtask {started}. It answers in the chat; do not wait for it."

    def _project_for(self, asked: Request, typed: str) -> tuple[str, Project]:
        projects = self._access.projects(asked.member, asked.address)
        for name, project in projects.items():
            if name.casefold() == typed.casefold():
                return name, project
        raise Problem(phrase("The projects here are: {names}.", names=", ".join(projects)))

    async def _wake_up(self, turn: TurnContext, act: teammate.WakeUp) -> str:
        turns = self._store.inbox.conversation(turn.request.task, _UNATTENDED_TURNS)
        if sum(request.origin != "person" for request, _ in turns) == _UNATTENDED_TURNS:
            reason = phrase(
                "wakes a task that has run {count} times with no word from anyone",
                count=_UNATTENDED_TURNS,
            )
            shown = f"{timedelta(seconds=act.seconds)}\n{act.text}"
            await self._gate.authorize_action(turn, "Wake-up", shown, Effect(Risk.UNKNOWN, reason))
        due = self._clock.now() + act.seconds
        schedule = self._scheduler.add(turn.request, act.text, due, quiet=act.quiet)
        news = phrase(
            "This task wakes up at {time}. `cancel {id}` cancels that.",
            time=due_time(schedule),
            id=schedule.id,
        )
        if not turn.request.quiet:  # else each round of a wait would be announced
            turn.tell(_with_quiet(news) if act.quiet else news)
        return f"You will be woken at {due_time(schedule)}. End your turn now."

    async def _recur(self, turn: TurnContext, act: teammate.Recur) -> str:
        self._scheduler.next_run(act.cron, act.zone)
        reason = phrase("sets up a job that runs again and again")
        if act.quiet:
            reason = phrase("{reason}, and posts only if it has something to report", reason=reason)
        effect = Effect(Risk.UNKNOWN, reason)
        await self._gate.authorize_action(
            turn, "Schedule", f"{act.cron} ({act.zone})\n{act.text}", effect
        )
        due = self._scheduler.next_run(act.cron, act.zone)
        schedule = self._scheduler.add(
            turn.request, act.text, due, act.cron, act.zone, quiet=act.quiet
        )
        news = phrase(
            "The job first runs at {time}. `cancel {id}` ends it.",
            time=due_time(schedule),
            id=schedule.id,
        )
        turn.tell(_with_quiet(news) if act.quiet else news)
        return f"Scheduled as {schedule.id}. Its first run is at {due_time(schedule)}."

    async def ask(self, turn: TurnContext, question: Question) -> str | None:
        approval = ApprovalRequest(unique_id(), "question", turn.request, question.text)
        several = (phrase("To choose several, reply with their numbers."),) * question.multiple
        result = await self._gate.ask_people(
            turn, replace(approval, options=question.options, notes=several)
        )
        return result.text if result.status == "answered" else None


def _with_quiet(news: Phrase) -> Phrase:
    return phrase("{news} It posts only if it has something to report.", news=news)


def _reaches_no_further(other: Project, own: Project) -> bool:
    """Else an agent could have a subtask do what it may not do itself."""
    if other.runners or own.runners:  # whose limits the bridge does not know
        return False
    limits = attrgetter("level", "sandbox", "allow_hosts")
    return own.level != "contained" and limits(other) == limits(own)
