"""Put the parts together, start them in order, and stop them in the reverse."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from imbridge.access.aliases import RoomAliases
from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditError, AuditLog
from imbridge.bridge.connections import Connections
from imbridge.bridge.console import ConsoleSwitch
from imbridge.bridge.disk import DiskMonitor, full_disk
from imbridge.bridge.runners import attach_fleet
from imbridge.bridge.status import StatusReporter
from imbridge.chat.attention import Attention
from imbridge.chat.cards import CardFinder
from imbridge.chat.commands import Commands
from imbridge.chat.commands.approvals import ApprovalCommands
from imbridge.chat.commands.cards import CardCommands
from imbridge.chat.commands.devices import DeviceCommands
from imbridge.chat.commands.machines import MachineCommands
from imbridge.chat.commands.newcomers import NewcomerCommands
from imbridge.chat.commands.reviews import ReviewCommands
from imbridge.chat.commands.settings import SettingsCommands
from imbridge.chat.commands.skills import SkillCommands
from imbridge.chat.commands.status import StatusCommands
from imbridge.chat.commands.work import WorkCommands
from imbridge.chat.context import MessageContext
from imbridge.chat.devices import SignedInDevices
from imbridge.chat.intake import Intake
from imbridge.chat.listener import ChatListener
from imbridge.chat.menu import command_menu
from imbridge.chat.pairing import Pairing
from imbridge.chat.pieces import Pieces
from imbridge.chat.refusals import RefusalNotices
from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home
from imbridge.config.live import LiveConfig
from imbridge.config.model import Config
from imbridge.delivery.outbox import Outbox
from imbridge.forges.clients import ForgeClients
from imbridge.forges.links import LinkedPullRequests
from imbridge.forges.news import NewsReader
from imbridge.forges.pull_requests import PullRequests
from imbridge.forges.watcher import PullRequestWatcher
from imbridge.gate.gate import Gate
from imbridge.gate.grants import Grants
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.publish.publisher import Publisher
from imbridge.runner.local import LocalRunner
from imbridge.runner.sandbox.startup import check_sandboxes
from imbridge.store import Damaged, Store, StoreError
from imbridge.store.reserve import Reserve
from imbridge.tasks.admission import Admission
from imbridge.tasks.agent_tools import AgentTools
from imbridge.tasks.budgets import Budgets
from imbridge.tasks.cleanup import Cleanup
from imbridge.tasks.control import TaskControl
from imbridge.tasks.followups import TaskFollowups
from imbridge.tasks.queue import TaskQueue
from imbridge.tasks.schedules import Scheduler
from imbridge.tasks.turn_runner import TurnRunner
from imbridge.text.markdown import import_parser
from imbridge.text.masking import Masker
from imbridge.turn.active import Stop
from imbridge.turn.calls import TurnCalls
from imbridge.turn.checks import Checks
from imbridge.turn.context import TurnContext
from imbridge.turn.open_requests import OpenRequests
from imbridge.turn.progress import Progress
from imbridge.turn.prompt import PromptBuilder
from imbridge.turn.report import TurnReport
from imbridge.turn.servers import tell_ended
from imbridge.turn.talk import RecentTalk
from imbridge.turn.turn import Turn
from imbridge.turn.voice import VoiceNotes
from imbridge.util.background import Background
from imbridge.util.clock import SYSTEM_CLOCK, Clock
from imbridge.util.locks import exclusive

if TYPE_CHECKING:
    from imbridge.console.server import BridgeParts
    from imbridge.programs.services import ProgramServices

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 3  # for turns to end by themselves, and again for their results to be sent
_WARM_SECONDS = 1  # connecting comes first


class Bridge:
    """The whole running bridge. This is the one place where its parts are given to each other."""

    def __init__(
        self,
        first_config: Config,
        home: Home,
        store: Store,
        reserve: Reserve,
        audit: AuditLog,
        masker: Masker,
        clock: Clock,
    ) -> None:
        config = self.config = LiveConfig(first_config)
        aliases = self._aliases = RoomAliases(config, store.notes)
        outboxes: dict[str, Outbox] = {}
        jobs = Background()  # commands that need no slot
        access = Access(config, store.people)

        approvals = Approvals(config, access, audit, outboxes, clock)
        grants = Grants(access, store.grants, clock)
        gate = Gate(config, access, audit, grants, store.made_files, approvals, clock)

        queue = TaskQueue(config, store, reserve, approvals, outboxes)
        on_ended = partial(tell_ended, store.inbox, outboxes)
        self._runner = LocalRunner(config, home, on_ended)
        fleet = self._fleet = attach_fleet(
            config, home, store, audit, queue, self._runner, on_ended
        )
        runner: Runner = fleet.runner if fleet else self._runner

        self._forges = ForgeClients(config, fleet.forges if fleet else None)
        self.pull_requests = PullRequests(store, audit, self._forges, outboxes, clock)

        budgets = Budgets(config, store.spending)
        admission = Admission(config, store, audit, access, budgets, queue, runner, outboxes)
        scheduler = Scheduler(store, admission, outboxes, clock)
        control = self.control = TaskControl(
            store, audit, reserve, queue, admission, scheduler, approvals, grants, runner, outboxes
        )

        news = NewsReader(masker)
        links = LinkedPullRequests(store, audit, self._forges, news, outboxes, clock)
        followups = TaskFollowups(store, self._forges, queue, admission, runner, outboxes)
        self._watcher = PullRequestWatcher(
            config, store, audit, self._forges, self.pull_requests, news, followups, outboxes, clock
        )

        talk, open_requests = RecentTalk(config, clock), OpenRequests()
        voice = VoiceNotes(config, home, store, access, audit)
        prompts = PromptBuilder(config, store, access, outboxes, talk, open_requests, voice)
        checks = Checks(config, store.checks)
        publisher = Publisher(store.inbox, audit, gate, checks, self.pull_requests)
        tools = AgentTools(
            config,
            store,
            audit,
            access,
            gate,
            approvals,
            admission,
            scheduler,
            prompts,
            publisher,
            clock,
        )

        def new_turn(context: TurnContext, report: TurnReport, progress: Progress) -> Turn:
            calls = TurnCalls(config, audit, gate, tools, runner, jobs, context, progress)
            return Turn(
                config,
                store.tasks,
                approvals,
                runner,
                prompts,
                checks,
                publisher.publish,
                context,
                calls,
                report,
                progress,
            )

        self._turns = TurnRunner(
            store, audit, access, budgets, queue, admission, runner, links, outboxes, new_turn
        )

        cards, refusals = CardFinder(approvals, queue, runner, clock), RefusalNotices(config, audit)
        devices = SignedInDevices(store.devices, access, audit)
        self.commands = Commands(
            WorkCommands(store, queue, admission, control, runner, prompts, jobs),
            ApprovalCommands(audit, approvals, grants, cards, clock),
            CardCommands(store.tasks, approvals, admission),
            StatusCommands(config, store, audit, queue, approvals, control, runner),
            SettingsCommands(config, store, audit, admission, runner),
            SkillCommands(config, runner),
            ReviewCommands(store.pull_requests),
            NewcomerCommands(config, store, audit, access, approvals, refusals),
            DeviceCommands(config, devices),
            MachineCommands(config, runner),
        )
        context = partial(MessageContext, config, store, access, admission, runner, outboxes, jobs)
        pairing = Pairing(store, audit, refusals)
        intake = Intake(
            config,
            store,
            access,
            reserve,
            approvals,
            pairing,
            refusals,
            self.commands,
            cards,
            Attention(config, store, queue, approvals, cards),
            Pieces(store, admission, open_requests),
            talk,
            context,
            clock,
        )
        listener = partial(
            ChatListener, store, access, reserve, queue, approvals, intake, refusals, aliases, jobs
        )

        menu = command_menu(self.commands.all)
        self.connections = Connections(
            store, audit, queue, outboxes, listener, menu, masker, home, clock
        )
        self.status = StatusReporter(
            config, store, queue, approvals, control, runner, self.connections, outboxes, clock
        )

        @cache
        def programs() -> "ProgramServices":
            from imbridge.programs import cards, following, rooms, services, starting

            return services.ProgramServices(
                rooms.ProgramRooms(config, lambda: self.connections.all),
                starting.TaskStarter(store, reserve, access, admission, runner, outboxes),
                following.TaskFollower(store),
                cards.ProgramCards(config, audit, approvals, queue.unpaused),
            )

        def console_parts() -> "BridgeParts":
            from imbridge.console.server import BridgeParts

            return BridgeParts(
                config=config,
                store=store,
                reserve=reserve,
                audit=audit,
                audit_path=home.audit_log,
                access=access,
                devices=devices,
                approvals=approvals,
                queue=queue,
                admission=admission,
                control=control,
                runner=runner,
                outboxes=outboxes,
                connections=lambda: self.connections.all,
                programs=programs(),
                jobs=jobs,
                masker=masker,
                clock=clock,
            )

        self.programs = programs
        self.console = ConsoleSwitch(devices, console_parts)
        self.disk = DiskMonitor(store, reserve)
        self._cleanup = Cleanup(config, store, queue, runner, clock)
        self._store, self._audit, self._reserve, self._masker = store, audit, reserve, masker
        self._queue, self._scheduler = queue, scheduler
        self._outboxes, self._jobs = outboxes, jobs
        self._background = Background()
        self._reloading = asyncio.Lock()

    async def start(self) -> None:
        config = self.config.now
        fresh = self.connections.prepare(config)
        await self.console.apply(config)
        self.console.drop_lapsed_devices(config)
        if self._fleet:
            await self._fleet.start()
        await self.connections.apply(config, fresh)
        self._queue.start(self._turns.run)
        if self._reserve.disk_is_full:
            self._background.start(self._start_runner_later())
        else:
            self._runner.start()
        for work in (
            self.disk.run(),
            self._scheduler.run(),
            self._cleanup.run(),
            self._watcher.run(),
            self._warm(),
        ):
            self._background.start(work)

    async def _warm(self) -> None:
        await asyncio.sleep(_WARM_SECONDS)
        self._store.warm()
        await import_parser()

    async def _start_runner_later(self) -> None:
        """Its spare copies would take the room that people need to free the disk."""
        await self.disk.wait_for_room()
        self._runner.start()

    def chats_without_approver(self) -> list[str]:
        paired = {each.chat for each, role in self._store.people.everyone() if role == "approver"}
        chats = self.config.now.chats.items()
        return [name for name, settings in chats if not settings.approvers and name not in paired]

    async def reload(self, load: Callable[[], Config]) -> None:
        """If the new configuration is bad, this raises `Problem` and the last good one stays."""
        async with self._reloading:
            try:
                config = self._aliases.resolved(await asyncio.to_thread(load))
                self._masker.add(config.secrets)
                if config.fleet != self.config.now.fleet:
                    raise misconfigured("[fleet] has changed, which needs a restart of the bridge.")
                check_sandboxes(config)
                await self.connections.check_credentials(config)
                fresh = self.connections.prepare(config)
                await self.console.apply(config)
                if config != self.config.now:
                    self.config.now = config
                    self._runner.reconfigured()
                    if self._fleet:
                        self._fleet.reconfigured()
            finally:
                self.control.enforce_rights()  # paired people may have been removed, whatever else
                self.console.drop_lapsed_devices(self.config.now)
            await self.connections.apply(config, fresh)
            self._queue.dispatch()
        self._audit.try_append("admin", action="reload")
        log.info("The configuration was reloaded")

    async def refresh_runners(self) -> None:
        """After the owner has invited, labelled or removed one."""
        if self._fleet:
            await self._fleet.refresh()

    async def stop(self) -> None:
        await self._reloading.acquire()  # for good: a reload would connect again
        await self.connections.stop_listening()
        await self.console.stop_serving()
        await self._background.close()
        stop = Stop(phrase("The bridge is shutting down, so this was interrupted."), resumable=True)
        await self._queue.drain(_DRAIN_SECONDS, stop)
        await self._jobs.close()
        if self._fleet:
            await self._fleet.close()
        flushes = (outbox.flush(_DRAIN_SECONDS) for outbox in self._outboxes.values())
        await asyncio.gather(self._runner.close(), self._forges.close(), *flushes)
        await self.connections.close()
        if self._store.is_behind:  # or a turn that was answered would count as interrupted
            self._reserve.make_room()
        await self.console.close()  # last, or an agent could take its port and be sent a token


@asynccontextmanager
async def running_bridge(
    config: Config, home: Home, masker: Masker, *, clock: Clock = SYSTEM_CLOCK
) -> AsyncIterator[Bridge]:
    check_sandboxes(config)
    home.create()
    taken = Problem(
        phrase(
            "{reason}",
            reason=f"Another imbridge is running with its state in {home.state}. "
            "`imbridge status` shows it.",
        )
    )
    async with AsyncExitStack() as stack:
        stack.enter_context(exclusive(home.state / "bridge.lock", taken))
        reserve = Reserve(home.state)
        reserve.make_room(starting=True)
        await asyncio.to_thread(reserve.refill)
        with _explaining_failure(home, reserve):
            store = stack.enter_context(closing(Store(home, clock)))
            audit = stack.enter_context(closing(AuditLog(home.audit_log, masker.mask, clock)))
            store.check()
            bridge = Bridge(config, home, store, reserve, audit, masker, clock)
            stack.push_async_callback(bridge.stop)
            await bridge.start()
        yield bridge


@contextmanager
def _explaining_failure(home: Home, reserve: Reserve) -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        raise damage.advice(home.database) from damage
    except (StoreError, AuditError) as error:
        cause = f"{full_disk(reserve)} Free some space. " if reserve.disk_is_full else ""
        raise failure(f"{cause}{error}") from error
