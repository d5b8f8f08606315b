"""The audit log: one JSON record a line, each chained to the one before by its hash."""

from imbridge.audit.log import AuditLog
from imbridge.audit.record import AuditError, Record, Value, on_machine, records
from imbridge.audit.verify import Report, verify

__all__ = ["AuditError", "AuditLog", "Record", "Report", "Value", "on_machine", "records", "verify"]
