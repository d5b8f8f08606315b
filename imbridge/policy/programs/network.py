"""curl, wget and ssh, understood well enough for an owner's rule on a host to allow them."""

import posixpath
import re

from imbridge.policy import reasons
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.hosts import host_of
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import parse
from imbridge.ports.risk import UNRESOLVED, Risk


def fetch(recorder: EffectRecorder, url: str) -> None:
    if local := re.match(r"file:(?://[^/]*)?(/.*)", url, re.IGNORECASE):
        from urllib.parse import unquote

        recorder.read(unquote(local[1]))
    host = host_of(url)
    if local or UNRESOLVED in host:
        recorder.note(Risk.UNKNOWN, reasons.contacts(url), host=UNRESOLVED)
    else:
        recorder.note(Risk.RISKY, reasons.contacts(host), host=host)


def curl(call: Invocation) -> None:
    parsed = parse("curl", call.args)
    for url in parsed.operands + parsed.values("--url"):
        fetch(call, url)
    for name, value in parsed.options:
        names_files = parsed.usage.options[name] in ("read", "write")
        if re.search(r"[{\[#]" if names_files else r"%output|^[^{\[]*[@<].*[;,\"]", value):
            raise Unclear(value)
        if names_files and value != "-":
            (call.read if parsed.usage.options[name] == "read" else call.write)(value)
        elif file := re.match(r"(?:[^=@{\[ ]*=?@|[^=]*=<)(.+)", value):
            call.read(file[1])


def wget(call: Invocation) -> None:
    parsed = parse("wget", call.args)
    outputs = parsed.values("-O --output-document")
    for url in parsed.operands:
        fetch(call, url)
        if not outputs and not parsed.has("--spider"):
            if "%" in url:
                raise Unclear(url)
            call.write(posixpath.basename(url) or "index.html")
    for output in outputs:
        if output != "-":
            call.write(output)


def ssh(call: Invocation) -> None:
    parsed = parse("ssh", call.args)
    host = host_of(parsed.take())
    risk = Risk.UNKNOWN if UNRESOLVED in host else Risk.RISKY
    call.note(risk, reasons.contacts(host), host=host, runs_code=True)
    if parsed.operands and parsed.operands[0].startswith("-"):  # options may follow the host
        raise Unclear(parsed.operands[0])
