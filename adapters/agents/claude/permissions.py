"""Answer Claude Code's requests to use a tool.

The hook answers "ask" at once, which overrides any rule that would allow the call, and is the
only source of the call's directory. The `can_use_tool` request that follows waits for the host.
"""

from adapters.agents.checks import checked
from adapters.agents.claude.calls import Calls
from adapters.agents.claude.channel import Json
from adapters.agents.claude.settings import NAME
from adapters.agents.gate_client import GateClient, skipped_gate
from imbridge.ports.agent import Host, Question
from imbridge.ports.calls import Decision

HOOKS = {"PreToolUse": [{"hookCallbackIds": ["gate"], "onFailure": "block"}]}
_ASK = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}


class Permissions:
    """Puts one session's permission requests to the gate."""

    def __init__(self, host: Host, calls: Calls) -> None:
        self._host = host
        self._calls = calls
        self._directories: dict[str, str] = {}
        self._gate = GateClient(host)
        self._allowed: set[str] = set()

    async def answer(self, request: Json) -> Json:
        match request:
            case {"subtype": "hook_callback", "input": {"cwd": str(cwd), "tool_use_id": str(key)}}:
                self._directories[key] = cwd
                return _ASK
            case {
                "subtype": "can_use_tool",
                "tool_use_id": str(key),
                "tool_name": str(tool),
                "input": dict(fields),
            }:
                verdict = await self._verdict(key, tool, fields)
                if verdict["behavior"] == "allow":
                    self._allowed.add(key)
                return verdict
        raise ValueError("not a request that the bridge knows")

    def ended(self, call_id: str, tool: str, ok: bool) -> str | None:
        """The id under which the gate saw a call. Raises `Problem` if it ran without permission."""
        if ok and call_id not in self._allowed:
            raise skipped_gate(NAME, tool)
        self._allowed.discard(call_id)
        return self._gate.ended(call_id)

    async def _verdict(self, call_id: str, tool: str, fields: Json) -> Json:
        cwd = self._directories.pop(call_id, None)
        if cwd is None:
            return _denial("The call skipped the bridge's hook, so its directory is unknown.")
        if tool == "AskUserQuestion":
            return await self._answers(fields)
        if tool == "ExitPlanMode":
            return await self._plan_review(fields.get("plan"))
        call = self._calls.normalise(call_id, tool, fields, cwd)
        return _verdict(await self._gate.decide(call))

    async def _answers(self, fields: Json) -> Json:
        answers: dict[str, str] = {}
        for asked in fields["questions"]:
            answer = await self._host.ask(checked(_question(asked)))
            if answer is None:
                return _denial(f"Nobody answered: {asked['question']} Answers so far: {answers}")
            answers[asked["question"]] = answer
        return {"behavior": "allow", "updatedInput": {**fields, "answers": answers}}

    async def _plan_review(self, plan: object) -> Json:
        if not plan or not isinstance(plan, str):
            return _denial("There is no plan to show. Write it to the plan file first.")
        return _verdict(await self._host.review_plan(plan))


def refusal(request: Json) -> Json:
    """The answer while no turn is running."""
    if request.get("subtype") == "hook_callback":
        return _ASK
    return {**_denial("The turn is over."), "interrupt": True}


def _question(asked: Json) -> Question:
    options = asked.get("options", [])
    notes = [f"{o['label']}: {o['description']}" for o in options if o.get("description")]
    return Question(
        "\n".join([asked["question"], *notes]),
        tuple(option["label"] for option in options),
        bool(asked.get("multiSelect")),
    )


def _verdict(decision: Decision) -> Json:
    if decision.allowed:
        return {"behavior": "allow"}
    return _denial(decision.reason or "The call was denied.")


def _denial(reason: str) -> Json:
    return {"behavior": "deny", "message": reason}
