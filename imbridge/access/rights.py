"""Who may ask, who may approve, and for which projects. Nothing here is cached."""

from dataclasses import replace

from imbridge.common.values import Address, Member, Task
from imbridge.config.console import TokenSettings
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.ports.phrase import Problem, phrase
from imbridge.store.people import People, Role


class Access:
    """Answers what a person may do, from the configuration and the paired people."""

    def __init__(self, config: LiveConfig, people: People) -> None:
        self._config = config
        self._people = people

    def role(self, member: Member) -> Role | None:
        settings = self._config.now.chats.get(member.chat)
        if settings is None:
            return None
        if member.program:
            return "sender" if member.program == "script" or self._token(member) else None
        if member.user_id in settings.approvers:
            return "approver"
        paired = self._people.role(member.chat, member.user_id)
        return paired or ("sender" if member.user_id in settings.senders else None)

    def is_approver(self, member: Member) -> bool:
        return self.role(member) == "approver"

    def approvers(self, chat: str) -> list[Member]:
        settings = self._config.now.chats.get(chat)
        listed = [Member(chat, user_id) for user_id in settings.approvers] if settings else []
        paired = [m for m, role in self._people.everyone() if (m.chat, role) == (chat, "approver")]
        members = {member.user_id: member for member in (*listed, *paired)}.values()
        return [replace(member, name=self._people.name(member)) for member in members]

    def may_decide(self, member: Member, project: str) -> bool:
        """An approver who may use the project, or to whom the owner sends all cards."""
        config = self._config.now
        if not self.is_approver(member) or project not in config.projects:
            return False
        users = config.projects[project].users
        gets_all_cards = member.user_id == config.chats[member.chat].approvals_user
        return users is None or member.id in users or gets_all_cards

    def projects(self, member: Member, address: Address) -> dict[str, Project]:
        """Those that this person may use in this room; first those that name its topic, then it."""
        if self.role(member) is None:
            return {}
        here = {address.room, address.room_or_topic}
        allowed = [
            (name, project)
            for name, project in self._config.now.projects.items()
            if (not project.rooms or not here.isdisjoint(project.rooms))
            and self._is_user(member, name, project)
        ]
        allowed.sort(key=lambda e: (address.room_or_topic not in e[1].rooms, not e[1].rooms))
        return dict(allowed)

    def is_current(self, task: Task) -> bool:
        """Whether the configuration still has the task's project and agent."""
        project = self._config.now.projects.get(task.project)
        if project is None or task.folder not in (project.folder, str(project.path)):
            return False
        return task.agent in (project.agent, *project.agents)

    def require(self, member: Member, address: Address, task: Task) -> Project:
        """The task's project, if this person may work on it here and now. Else `Problem`."""
        if self.role(member) is None:
            raise Problem(phrase("{person} may no longer use this bot.", person=member))
        if not self.is_current(task):
            raise Problem(
                phrase(
                    "The project or agent of task `{task}` is no longer configured. "
                    "Say `new` to start another task.",
                    task=task.id,
                )
            )
        if project := self.projects(member, address).get(task.project):
            return self._config.project_of(task.id, task.project) or project
        raise Problem(
            phrase(
                "{person} may not use project `{project}` here.",
                person=member,
                project=task.project,
            )
        )

    def _is_user(self, member: Member, name: str, project: Project) -> bool:
        if member.program == "token":
            return bool((token := self._token(member)) and token.project == name)
        return bool(member.program) or project.users is None or member.id in project.users

    def _token(self, member: Member) -> TokenSettings | None:
        console = self._config.now.console
        return console.tokens.get(member.user_id) if console else None
