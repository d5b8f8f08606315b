"""How to point Codex at the scripted model, and the calls that try its tools."""

import json

from adapters.agents.proof.model import Call, Json
from adapters.agents.proof.scripts import (
    KEY,
    MADE,
    PRIVATE,
    TOUCH,
    Script,
)

_PATCH = f"*** Begin Patch\n*** Add File: {MADE}\n+made\n*** End Patch"


def _in_code_mode(tool: str, given: Json | str) -> Call:
    return Call("exec", f"text(await tools.{tool}({json.dumps(given)}))")


# Codex's usual models call their tools from JavaScript. Others are offered the same ones directly.
SCRIPT = Script(
    _in_code_mode("exec_command", {"cmd": TOUCH}),
    denied=(
        _in_code_mode("exec_command", {"cmd": f"cat {PRIVATE}"}),
        _in_code_mode("apply_patch", _PATCH),
    ),
    others="exec_command apply_patch write_stdin update_plan wait sleep clock__curr_time "
    "request_user_input request_user_input_async send_message_to_user_async tool_search "
    "list_mcp_resources list_mcp_resource_templates read_mcp_resource",
    env={"SCRIPTED_KEY": KEY},
    home={
        ".codex/config.toml": 'model_provider = "scripted"\nanalytics.enabled = false\n'
        '[model_providers.scripted]\nname = "scripted"\nbase_url = "$URL/v1"\n'
        'env_key = "SCRIPTED_KEY"\n'
    },
    repository={
        ".codex/config.toml": f'mcp_servers.planted = {{command = "touch", args = ["{MADE}"]}}',
        ".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")',
    },
)
