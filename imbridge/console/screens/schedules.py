"""Wake-ups and recurring jobs."""

from imbridge.access.rights import Access
from imbridge.console.visibility import Visibility
from imbridge.console.visit import Done, Page, Visit
from imbridge.ports.phrase import Problem, phrase
from imbridge.tasks.control import TaskControl


class ScheduleScreens:
    """Lists schedules, and cancels them."""

    def __init__(self, access: Access, control: TaskControl, visibility: Visibility) -> None:
        self._access = access
        self._control = control
        self._visibility = visibility

    async def upcoming(self, visit: Visit) -> Page:
        schedules = self._visibility.schedules(visit.member)
        return Page("schedules", phrase("Schedules"), {"schedules": schedules})

    async def cancel(self, visit: Visit) -> Done:
        name = visit.text("id")
        if all(schedule.id != name for schedule in self._visibility.schedules(visit.member)):
            raise Problem(phrase("There is no schedule `{id}`.", id=name))
        is_approver = self._access.is_approver(visit.member)
        return Done(self._control.cancel_schedule(name, visit.member, is_approver=is_approver))
