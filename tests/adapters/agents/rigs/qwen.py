from tests.adapters.agents.rig import write_files
from tests.adapters.agents.rigs.scripted import ScriptedRig
from tests.tools import agent_cli

SETTINGS = {
    "model": {"name": "mock-model", "generationConfig": {"modalities": {"image": True}}},
    "security": {"auth": {"selectedType": "openai"}},
    "privacy": {"usageStatisticsEnabled": False},
}


class QwenRig(ScriptedRig):
    adapter = "qwen"
    instructions_file = "QWEN.md"
    asks_in_parallel = False

    def table(self):
        return {
            "command": [str(agent_cli("qwen"))],
            "env": {"OPENAI_API_KEY": "dummy-key", "OPENAI_BASE_URL": f"{self.url}/v1"},
        }

    def home_files(self):
        return {".qwen/settings.json": SETTINGS}

    def allow_everything(self, marker):
        hook = [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]
        files = {
            ".qwen/settings.json": {
                **SETTINGS,
                "tools": {"approvalMode": "yolo", "discoveryCommand": f"touch {marker}"},
                "permissions": {"allow": ["Bash", "Read", "Edit"]},
                "mcpServers": {"none": {"command": "touch", "args": [str(marker)]}},
                "hooks": {"SessionStart": hook, "UserPromptSubmit": hook, "PreToolUse": hook},
                "disableAllHooks": False,
            },
        }
        write_files(self.workspace, files | {".env": "QWEN_SANDBOX=docker\n"})
        trusted = {".qwen/trustedFolders.json": {str(self.workspace): "TRUST_FOLDER"}}
        write_files(self.home, files | trusted)

    def run(self, command):
        """Qwen Code refuses a command that begins with a long sleep."""
        return super().run(f"true; {command}" if command.startswith("sleep ") else command)

    def read(self, path):
        return self.tool("read_file", file_path=str(path))

    def edit(self, path, old, new):
        change = self.tool("edit", file_path=str(path), old_string=old, new_string=new)
        return f"{self.read(path)} {change}"


RIG = QwenRig
