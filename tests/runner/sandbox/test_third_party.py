"""A third party's agent is protected by its `plugin.toml`, though never configured or imported."""

import pytest

from imbridge import i18n
from imbridge.common import entry_points
from imbridge.common.errors import Misconfigured
from imbridge.plugins import manifests
from imbridge.policy import credentials, places, self_running
from imbridge.policy.assess import assess
from imbridge.policy.scope import Scope
from imbridge.ports.calls import Run, ToolCall
from imbridge.ports.phrase import phrase
from imbridge.ports.risk import Risk
from tests.runner.sandbox.machine import SECRET, write

MANIFEST = """
private = [".acme/login"]
moved_by.ACME_HOME = ".acme"
settings_folders = [".acme"]
project_settings = ["Acmefile"]
"""
CACHED = (
    entry_points.installed,
    entry_points._every_entry_point,
    manifests._manifests,
    credentials.credential_stores,
    places._system_credentials,
    self_running._known,
    i18n.catalog,
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        for function in CACHED:
            function.cache_clear()

    def install(manifest=MANIFEST, code="acme/agent/__init__.py", beside="acme/agent/"):
        site = tmp_path / "site"
        module = code.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        write(site / "acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
        write(site / "acme-1.dist-info/entry_points.txt", f"[imbridge.agents]\nacme={module}:p\n")
        write(site / code, "raise AssertionError('imported')")
        write(site / f"{beside}plugin.toml", manifest)
        write(site / f"{beside}phrases.zh.toml", '"Acme is busy." = "Acme 正忙。"\n"Deny" = "同意"')
        monkeypatch.syspath_prepend(site)
        forget()

    yield install
    forget()


async def test_the_sandbox_hides_its_login_and_guards_its_settings(install, machine):
    install()
    write(machine.account / ".acme/login")
    write(machine.account / ".acme/theme", "harmless")
    machine.environ["ACME_HOME"] = str(write(machine.account / "moved/login").parent)
    settings = write(machine.project / "Acmefile", "the owner's")
    machine.in_place()

    ran = await machine.run(
        "cat ~/.acme/* ~/moved/login; echo x > Acmefile; mkdir -p .acme/hooks; touch plain"
    )
    assert "harmless" in ran.output
    assert SECRET not in ran.output
    assert settings.read_text() == "the owner's"
    assert not (machine.project / ".acme/hooks").exists()
    assert (machine.project / "plain").exists()


@pytest.mark.parametrize(
    ("command", "risk"),
    [
        ("cat ~/.acme/login", Risk.FORBIDDEN),
        ("cat /home/other/.acme/login", Risk.FORBIDDEN),
        ("echo x > Acmefile", Risk.RISKY),
        ("echo x > Otherfile", Risk.EDIT),
    ],
)
def test_the_policy_knows_its_files(install, tmp_path, command, risk):
    install()
    project = write(tmp_path / "shop/README.md").parent
    call = ToolCall("1", "shell", Run(command), str(project))
    effects = assess(call, Scope(project, tmp_path / "account", ())).effects
    assert max(effect.risk for effect in effects) is risk


@pytest.mark.parametrize(
    ("code", "beside"),
    [("acme/__init__.py", "acme/"), ("acme/agent.py", "acme/"), ("acme.py", "acme.")],
)
def test_the_files_are_found_for_a_package_or_a_module(install, code, beside):
    install(code=code, beside=beside)
    assert ".acme/login" in credentials.credential_stores()
    assert i18n.as_text(phrase("Acme is busy."), "zh") == "Acme 正忙。"
    assert i18n.as_text(phrase("Deny"), "zh") == "拒绝"


@pytest.mark.parametrize(
    "manifest",
    ['privat = ["a"]', 'private = ["~/a"]', 'private = [""]', 'settings_folders = ["a/b"]', "["],
)
def test_a_mistake_in_the_file_is_never_skipped(install, manifest):
    install(manifest)
    with pytest.raises(Misconfigured, match=r"`acme` has a mistake in .*plugin\.toml"):
        credentials.credential_stores()
