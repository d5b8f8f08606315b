"""The bridge runs no program that an agent could have planted."""

import os
import shutil

import pytest

from imbridge.common.errors import Misconfigured
from imbridge.common.own_programs import find_program, own_path
from imbridge.common.paths import Home
from imbridge.config.fleet import FleetSettings
from imbridge.config.forges import remote_urls
from imbridge.config.load import check_config, embedded_config
from imbridge.config.model import Project
from imbridge.doctor.machine import check_project
from imbridge.fleet.hub.server import server_command
from imbridge.ports.phrase import Problem
from imbridge.runner.screen import needs
from imbridge.runner.workspace.scan import owner_git

PLANTED = ("bwrap", "nsenter", "git", "git-helper", "env", "nats-server", "xdotool")


def load(home, **projects):
    return check_config({"projects": projects}, home, {})


def plant(folder, log, names=PLANTED):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text(f'#!/bin/sh\necho "$0" >> {log}\n')
        (folder / name).chmod(0o755)


def test_no_folder_or_link_that_an_agent_can_change_leads_to_a_program(tmp_path, monkeypatch):
    writable = ("shop/bin", "other/bin", "cache/bin", "state/tasks/t1/bin")
    for folder in (*writable, "owners"):
        plant(tmp_path / folder, os.devnull, ["xdotool"])
    (tmp_path / "links").mkdir()
    for link, target in {
        "to-shop": "shop",
        "shop/out": "../owners",
        "through-shop": "shop/out",
        "links/xdotool": "../shop/bin/xdotool",
    }.items():
        (tmp_path / link).symlink_to(target)
    roundabout = ("to-shop/bin", "shop/out", "through-shop", "shop/bin/../../owners", "links")
    folders = [str(tmp_path / folder) for folder in (*writable, *roundabout, "owners")]
    monkeypatch.setenv("PATH", ":".join(["", "shop/bin", *folders]))
    monkeypatch.chdir(tmp_path)
    home = Home(tmp_path / "config.toml", tmp_path / "state")

    load(home, other={"path": "other", "sandbox_write": ["cache"]})
    assert needs.find("xdotool") == f"{tmp_path}/shop/bin/xdotool"
    embedded_config(tmp_path / "shop")
    with pytest.raises(Misconfigured):
        load(home, mistake={"path": "/"})
    assert needs.find("xdotool") == f"{tmp_path}/owners/xdotool"
    assert own_path() == f"{tmp_path}/links:{tmp_path}/owners"
    assert own_path(f"{tmp_path}/shop/bin") == os.devnull
    assert find_program(f"{tmp_path}/shop/bin/xdotool")  # the owner has named it


async def test_a_task_runs_nothing_that_another_projects_agent_has_planted(shop, monkeypatch):
    cache, log = shop.account / "cache", shop.account / "cache/ran"
    plant(cache, log)
    (shop.account / "other").mkdir()
    shop.add_remote()
    monkeypatch.setenv("PATH", f"{cache}:{os.environ['PATH']}")
    forge = {"token": "made-up", "kind": "github"}  # its check runs git
    with pytest.raises(Misconfigured, match="forge"):
        load(
            shop.home,
            shop={"path": str(shop.project), "forge": forge},
            other={"path": str(shop.account / "other"), "sandbox_write": [str(cache)]},
        )
    assert "origin" in remote_urls(shop.project)
    assert all(each.ok for each in check_project(Project(path=shop.project)))
    assert (await owner_git(shop.project).attempt("helper")).status
    assert server_command(FleetSettings.model_construct(command=("env",)))[0] != f"{cache}/env"

    shop.env["PATH"] = f"{cache}:{shop.env['PATH']}"
    for name, wrapper in (("t1", ()), ("t2", ("env",))):
        task = await shop.task(name, sandbox_write=[cache], sandbox_command=wrapper)
        assert (await task.turn("echo new > new.txt")).files == ("new.txt",)
    assert not log.exists()


def test_a_sandbox_that_an_agent_could_replace_is_refused(shop, monkeypatch):
    (shop.project / "bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", str(shop.project))
    embedded_config(shop.project)
    for wrapper in ((), ("bwrap", "--")):
        with pytest.raises(Problem, match="an agent could replace it"):
            shop.open(sandbox="auto", sandbox_command=wrapper)
