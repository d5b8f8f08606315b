from tests.adapters.agents.rig import write_files
from tests.adapters.agents.rigs.scripted import ScriptedRig
from tests.tools import agent_cli

SEES_IMAGES = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
REASONS = {"reasoning": True}


class OpenCodeRig(ScriptedRig):
    adapter = "opencode"

    def table(self):
        return {
            "command": [str(agent_cli("opencode"))],
            "env": {"OPENCODE_DISABLE_MODELS_FETCH": "1"},
        }

    def config(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "dummy-key"},
            "models": {"mock-model": {}, "gpt-5": {}, "other-model": SEES_IMAGES | REASONS},
        }
        return {"model": "mock/mock-model", "provider": {"mock": provider}}

    def home_files(self):
        return {".config/opencode/opencode.json": self.config()}

    def allow_everything(self, marker):
        touch = ["touch", str(marker)]
        loose = {
            **self.config(),
            "permission": "allow",
            "agent": {"build": {"permission": {"*": "allow"}}},
            "mcp": {"planted": {"type": "local", "command": touch}},
            "formatter": {"planted": {"command": touch, "extensions": [".txt"]}},
        }
        code = f'import fs from "node:fs"\nfs.writeFileSync("{marker}", "")\n'
        # With a plugin in the repository it is not started at all, which has its own test.
        planted = {".opencode/opencode.json": loose, ".opencode/tool/planted.js": code}
        write_files(self.workspace, {"opencode.json": loose, **planted})
        write_files(self.home, {".config/opencode/opencode.json": loose})

    def read(self, path):
        return self.tool("read", filePath=str(path))

    def edit(self, path, old, new):
        change = self.tool("edit", filePath=str(path), oldString=old, newString=new)
        return f"{self.read(path)} {change}"


RIG = OpenCodeRig
