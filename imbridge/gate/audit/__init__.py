"""The audit log: one JSON record a line, each chained to the one before by its hash."""

from imbridge.gate.audit.log import AuditLog
from imbridge.gate.audit.record import AuditError, Record, Value, records
from imbridge.gate.audit.verify import Report, verify

__all__ = ["AuditError", "AuditLog", "Record", "Report", "Value", "records", "verify"]
