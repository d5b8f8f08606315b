"""Confirm the console's devices, and sign them out."""

import secrets

from imbridge.access.rights import Access
from imbridge.audit import AuditLog
from imbridge.common.values import Member
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store.devices import Device, Devices


class SignedInDevices:
    """For the console, the chat and a reload alike."""

    def __init__(self, devices: Devices, access: Access, audit: AuditLog) -> None:
        self._devices = devices
        self._access = access
        self._audit = audit

    def seen_by(self, member: Member) -> list[Device]:
        """Their own. An approver also sees, and may sign out, those of the others in their chat."""
        is_approver = self._access.is_approver(member)
        return [
            device
            for device in self._devices.all()
            if device.member.id == member.id or (is_approver and device.member.chat == member.chat)
        ]

    def confirm(self, code: str, member: Member) -> Phrase:
        for device in self._devices.all():
            if device.member.id == member.id and secrets.compare_digest(device.code, code):
                self._audit.append("device", action="confirm", device=device.id, person=member.id)
                self._devices.confirm(device)
                return phrase(
                    "Device `{device}` ({label}) can now decide cards as you. "
                    "`signout {device}` ends that.",
                    device=device.id,
                    label=device.label,
                )
        raise Problem(phrase("None of your devices shows that code. Nothing was confirmed."))

    def sign_out(self, device_id: str, member: Member) -> Phrase:
        device = next((each for each in self.seen_by(member) if each.id == device_id), None)
        if device is None:
            raise Problem(phrase("There is no device `{device}`.", device=device_id))
        self._remove(device, member.id)
        return phrase("Device `{device}` is signed out.", device=device.id)

    def drop_lapsed(self, address: str | None) -> None:
        """A device sends its token to whatever has that address, so it goes with the address."""
        for device in self._devices.all():
            if device.address != address or not self._access.role(device.member):
                self._remove(device, "owner")

    def _remove(self, device: Device, by: str) -> None:
        self._devices.remove(device)
        self._audit.try_append(
            "device", action="sign-out", device=device.id, person=device.member.id, by=[by]
        )
