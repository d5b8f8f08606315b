"""`[voice]`, `imbridge voice` and `doctor`."""

import asyncio
import hashlib

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from imbridge.config.voice import VoiceSettings
from imbridge.doctor.voice import check_voice
from imbridge.voice import model
from tests.voice import clips

COMMIT = "a" * 40


@pytest.fixture
async def hub():
    """As much of Hugging Face as a download takes. Only `small` is a model for faster-whisper."""
    folder = clips.model()

    def files(request):
        whole = request.match_info["name"] == "faster-whisper-small"
        return [file for file in folder.glob("[!.]*") if whole or file.suffix == ".json"]

    def tag(file):
        return hashlib.sha1(file.name.encode()).hexdigest()

    async def about(request):
        siblings = [{"rfilename": file.name} for file in files(request)]
        return web.json_response({"id": "a/b", "sha": COMMIT, "siblings": siblings})

    async def tree(request):
        return web.json_response(
            [
                {"type": "file", "path": each.name, "size": each.stat().st_size, "oid": tag(each)}
                for each in files(request)
            ]
        )

    async def content(request):
        file = folder / request.match_info["file"]
        headers = {"X-Repo-Commit": COMMIT, "ETag": tag(file)}
        return web.Response(body=file.read_bytes(), headers=headers)

    app = web.Application()
    app.router.add_get("/api/models/{owner}/{name}/revision/main", about)
    app.router.add_get("/api/models/{owner}/{name}/tree/{commit}", tree)
    app.router.add_get("/{owner}/{name}/resolve/{commit}/{file}", content)
    async with TestServer(app) as server:
        yield str(server.make_url("")).rstrip("/")


async def test_a_named_model_is_fetched_whole_or_not_at_all_and_then_works(team, hub):
    owner = team.owner
    owner.env |= {"HF_ENDPOINT": hub, "HF_HUB_DISABLE_TELEMETRY": "1"}
    (clip := owner.project / "clip.ogg").write_bytes(clips.silence(1))

    async def fetch(**settings):
        owner.write(
            '[projects.shop]\npath = "~/shop"\n[voice]\nmodel = "{model}"'.format(**settings)
        )
        return await asyncio.to_thread(owner.run, "voice", "fetch")

    assert "it has no model.bin" in (await fetch(model="openai/whisper-tiny")).stderr
    assert not list((owner.home.state / "models").iterdir())
    assert "imbridge voice fetch" in (await team.cli("voice", "try", str(clip))).stderr

    done = await fetch(model="small")
    assert done.returncode == 0, done.stderr
    assert "no speech" in (await team.cli("voice", "try", str(clip))).stderr
    assert "Fetching" not in (await team.cli("voice", "fetch")).stdout


async def test_doctor_names_what_is_missing_with_its_command(team, tmp_path, monkeypatch):
    async def problems(**settings):
        findings = await asyncio.to_thread(
            list, check_voice(VoiceSettings(**settings), team.owner.home)
        )
        return "\n".join(f"{each.text} {each.fix}" for each in findings if each.fatal > each.ok)

    project = '[projects.shop]\npath = "~/shop"\nagent = "shell"'
    team.owner.write(f'{project}\n[voice]\nmodel = "{clips.model()}"')
    done = await asyncio.to_thread(team.owner.run, "doctor")
    assert "loads; a note can be 300 s long" in done.stdout

    assert "imbridge voice fetch" in await problems()
    assert "has no model.bin" in await problems(model=tmp_path)
    for name in ("model.bin", "config.json", "tokenizer.json"):
        (tmp_path / name).write_text("broken")
    assert "cannot be used" in await problems(model=tmp_path)
    monkeypatch.setattr(model, "is_installed", lambda: False)
    assert "pip install 'imbridge[voice]'" in await problems()


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("model", "a/../../b", "a folder such as"),
        ("model", 3, "a name such as"),
        ("language", "Chinese", '"zh"'),
        ("longest_seconds", 7200, "3600"),
    ],
)
async def test_a_mistaken_key_is_named(team, key, value, advice):
    team.config["voice"] = {key: value}
    team.write_config()
    done = await team.cli("voice", "fetch")
    assert done.returncode == 78
    assert f"voice.{key}" in done.stderr
    assert advice in done.stderr
