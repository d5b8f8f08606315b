"""The gate on the Claude Agent SDK's tools: python with_claude_agent_sdk.py ROOM PROMPT"""

import asyncio
import shutil
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher, ResultMessage

from imbridge.api import Denied, connect

team = connect(room=sys.argv[1], name="claude-sdk")


# A hook, because `can_use_tool` never sees the calls that the SDK's own rules allow.
async def ask_the_team(call, call_id, context):
    try:
        await team.require(call["tool_name"], call["tool_input"])
        decision = {"permissionDecision": "allow"}
    except Denied as denial:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": str(denial)}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


async def main() -> None:
    # The hook's time limit must be longer than a card's, which is 900 seconds by default.
    hooks = {"PreToolUse": [HookMatcher(hooks=[ask_the_team], timeout=3600)]}
    options = ClaudeAgentOptions(hooks=hooks, cli_path=shutil.which("claude"))
    async with ClaudeSDKClient(options) as agent:
        await agent.query(sys.argv[2])
        async for message in agent.receive_response():
            if isinstance(message, ResultMessage):
                print(message.result)


asyncio.run(main())
