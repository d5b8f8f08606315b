"""Which of Codex's features may be on. Its tools come with features, so this limits them too."""

from adapters.agents.codex.rpc import Rpc

# Codex reads some of these before a thread exists, so they are off in its settings file as well.
OFF = (
    # These act without an approval request, or can answer one.
    *("hooks", "plugins", "apps", "multi_agent", "goals", "view_image", "image_generation"),
    *("browser_use", "computer_use", "skill_mcp_dependency_install", "tool_suggest"),
    "unified_exec_tty",  # typing into an approved shell is not asked about
    "shell_snapshot",  # it runs the owner's profile, which may replace PATH and export secrets
    "memories",  # nothing may leak between tasks
    "unbounded_connection_retries",  # an unreachable model must end the turn
    "daemon_auto_start",
)
_ALLOWED = (
    # Commands, each of which is asked about, also from a script in code mode.
    *("shell_tool", "unified_exec", "write_stdin_approval", "command_sessions_world_state"),
    *("code_mode_host", "code_mode_host_output_truncation", "code_mode_interrupt"),
    *("sleep_tool", "instant_interrupt", "defer_async_user_messaging"),
    # How Codex talks to its model.
    *("api_key_cyber_access_programs", "api_key_model_discovery", "system_proxy_fallback"),
    *("model_catalog_in_context", "model_catalog_lookup", "hide_model_catalog_in_context"),
    *("compaction_image_budget", "unified_image_budget", "content_item_kinds"),
    *("concurrent_reasoning_summaries", "reasoning_effort_override", "fast_mode", "ultrafast_mode"),
    *("incremental_tools", "incremental_tools_legacy", "incremental_tools_legacy_gcp"),
    *("deferred_tool_world_state", "prediction_preserve_parent_tools"),
    *("enable_request_compression", "retain_client_tool_outputs", "untrusted_as_tool_output"),
)


async def unknown(rpc: Rpc) -> list[str]:
    """Those that are on in the installed version, and not allowed here."""
    found, cursor = [], None
    while True:
        page = await rpc.request("experimentalFeature/list", cursor=cursor)
        found += [f["name"] for f in page["data"] if f["enabled"] and f["stage"] != "removed"]
        if not (cursor := page.get("nextCursor")):
            return [name for name in found if name not in _ALLOWED]
