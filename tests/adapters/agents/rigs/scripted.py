"""What the rigs that use `openai_mock` have in common."""

import json
from contextlib import asynccontextmanager

from tests.adapters.agents.rig import Rig
from tests.fakes.openai_mock import serve


class ScriptedRig(Rig):
    @asynccontextmanager
    async def model(self):
        self.requests = []
        async with serve(
            on_request=self.requests.append, refusal=lambda *sent: self.refusal(*sent)
        ) as self.url:
            yield

    def sent_to_model(self):
        return json.dumps(self.requests, ensure_ascii=False)

    def tool(self, name, **arguments):
        return f"CALL{{{name} {json.dumps(arguments)}}}"

    def write(self, path, text):
        return f"WRITE{{{path} {text}}}"

    def parallel(self, *scripts):
        return f"PAR{{{' '.join(scripts)}}}"

    def wait(self, seconds):
        return f"SLEEP{{{seconds}}}"
