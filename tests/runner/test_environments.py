"""The owner's environments work in a copy, test the copy's code, and are never changed."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from imbridge.runner.sandbox.overlays import Overlays
from tests.adapters.agents.rig import write_files
from tests.runner.shop import contents
from tests.tools import has_overlays, need_programs, package_manager, registry_access

PYPROJECT = """
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
[project.scripts]
price = "shop:main"
[build-system]
requires = ["{}"]
build-backend = "{}"
"""
SETUPTOOLS = PYPROJECT.format("setuptools==80.9.0", "setuptools.build_meta")
POETRY = PYPROJECT.format("poetry-core>=2,<3", "poetry.core.masonry.api")
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
EDIT = "sed -i s/owners/tasks/ src/shop/__init__.py"


@pytest.fixture(params=["overlay", "no overlay"])
def either_way(request, monkeypatch):
    async def none(bwrap, overlays):
        return None

    if request.param == "no overlay":
        monkeypatch.setattr(Overlays, "mount", none)


def python_project(shop, pyproject):
    shop.env |= registry_access()
    (shop.bin / "python3").symlink_to(sys._base_executable)
    (shop.bin / "python").symlink_to(sys._base_executable)
    source = "def main():\n    print('owners')\n"
    write_files(shop.project, {"pyproject.toml": pyproject, "src/shop/__init__.py": source})
    with zipfile.ZipFile(shop.project / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "print('extra')")
        wheel.writestr(
            "extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1"
        )
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    shop.sh("git add -A; git commit -qm python")


def owners_files(shop):
    found = contents(shop.account)
    return {name: content for name, content in found.items() if not name.startswith("imbridge/")}


@pytest.mark.one_of("either_way")
@pytest.mark.usefixtures("either_way")
async def test_an_editable_install_by_pip_imports_the_copys_code_however_it_is_named(shop):
    python_project(shop, SETUPTOOLS)
    shop.sh("python3 -m venv .venv; .venv/bin/pip install -qe .")  # and git does not ignore it
    before, task = owners_files(shop), await shop.task()

    said = await task.sh(f"{EDIT}; price; .venv/bin/price; {shop.project}/.venv/bin/price")
    assert said.split() == ["tasks"] * 3
    await task.sh("pip install -q ./extra*.whl; pip uninstall -qy pip; git add -A")
    assert await task.sh("python -c 'import extra'") == "extra"
    assert (await task.deliver()).files == ("src/shop/__init__.py",)
    assert owners_files(shop) == before
    assert "venv" not in shop.sh("git ls-tree -r imbridge/t1")

    await task.sandbox.close()
    assert await (await shop.task()).sh("python -c 'import extra'") == "extra"
    await (await shop.task("t2")).fails("python -c 'import extra'")


@pytest.mark.one_of("either_way")
@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("place", ["envs/shop", "shop/.venv"])
async def test_an_environment_that_the_owner_activated_or_listed_for_copies(shop, place):
    (shop.project / ".worktreeinclude").write_text(".venv/")
    python_project(shop, SETUPTOOLS)
    shop.link(package_manager("uv"))
    venv = shop.account / place
    shop.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{shop.env['PATH']}"}
    shop.sh(f"uv venv -q {venv}; uv pip install -qe .")
    before, task = owners_files(shop), await shop.task()
    script = f"{EDIT}; price; uv pip install -q ./extra*.whl; python -c 'import extra'"
    assert await task.sh(script) == "tasks\nextra"
    assert owners_files(shop) == before


@pytest.mark.one_of("either_way")
@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("tool", "pyproject", "install", "add"),
    [
        ("uv", SETUPTOOLS, "uv sync -q", "uv add -q"),
        ("poetry", POETRY, "poetry install -q", "poetry add -q"),
    ],
    ids=["uv", "poetry"],
)
async def test_uv_and_poetry_find_the_projects_environment(shop, tool, pyproject, install, add):
    python_project(shop, pyproject)
    shop.link(package_manager(tool))
    shop.sh(f"{install}; git add *.lock; git commit -qm lock")
    before, task = owners_files(shop), await shop.task()
    assert await task.sh(f"{EDIT}; price; {tool} run price") == "tasks\ntasks"
    await task.sh(f"{add} ./extra*.whl; {tool} run python -c 'import extra'")
    assert {*(await task.deliver()).files} == {
        "pyproject.toml",
        f"{tool}.lock",
        "src/shop/__init__.py",
    }
    assert owners_files(shop) == before


@pytest.mark.one_of("either_way")
@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("tool", ["npm", "pnpm"])
async def test_node_workspaces_lead_to_the_copys_packages(shop, tool):
    need_programs("npm")
    shop.env |= registry_access()
    shop.link(shutil.which("npm") if tool == "npm" else package_manager(tool))
    wanted = "workspace:*" if tool == "pnpm" else "*"
    files = {
        "package.json": '{"private": true, "workspaces": ["packages/*"]}',
        "pnpm-workspace.yaml": "packages: [packages/*]",
        "packages/prices/package.json": '{"name": "prices", "version": "1.0.0"}',
        "packages/prices/index.js": "module.exports = 'owners'",
        "packages/cart/package.json": '{"name": "cart", "scripts": {"test": "node test.js"},'
        f'"dependencies": {{"prices": "{wanted}", "is-number": "7.0.0"}}}}',
        "packages/cart/test.js": "console.log(require('prices'), require('is-number')(1))",
    }
    write_files(shop.project, files)
    shop.sh(f"{tool} install; git add -A; git commit -qm node")
    before, task = owners_files(shop), await shop.task()

    script = f"sed -i s/owners/tasks/ packages/prices/index.js; cd packages/cart; {tool} -s test"
    assert await task.sh(script) == "tasks true"
    await task.sh(
        f"cd packages/cart; {tool} add is-number@6.0.0 ms@2.1.3; node -p 'require(\"ms\")'"
    )
    await task.sh("git mv packages/cart/test.js packages/prices")
    assert not any("node_modules" in name for name in (await task.deliver()).files)
    assert owners_files(shop) == before


async def test_a_mounted_environment_cannot_be_removed_and_the_chat_says_why(shop):
    shop.sh("mkdir -p node_modules/a; echo x > node_modules/a/index.js")
    _, told = await (await shop.task()).fails("rm -rf node_modules")
    assert "can be emptied" in told
    assert (shop.project / "node_modules/a/index.js").exists()


@pytest.mark.usefixtures("either_way")
async def test_a_spare_copy_and_a_sync_get_what_the_owner_has_installed_since(shop):
    shop.sh("mkdir -p node_modules/a; echo 1 > node_modules/a/v")
    task = await shop.task()
    shop.sh("mkdir node_modules/b; echo 2 > node_modules/b/v")
    await task.refresh()
    assert await task.sh("cat node_modules/*/v") == "1\n2"
    shop.sh("mkdir -p docs/node_modules/c; echo 3 > docs/node_modules/c/v")
    await task.sync()
    assert await task.sh("cat docs/node_modules/c/v") == "3"


@pytest.mark.parametrize("place", ["node_modules", "../envs/shop"])
async def test_an_install_by_the_owner_under_a_live_overlay_is_told_once_and_synced(shop, place):
    shop.sh(f"mkdir -p {place}/a; touch {place}/pyvenv.cfg; echo 1 > {place}/a/v")
    shop.env["VIRTUAL_ENV"] = str(shop.account / "envs/shop")
    task = await shop.task()
    assert await task.sh(f"mkdir {place}/own; cat {place}/a/v") == "1"
    assert await task.sandbox.outdated() == ()
    shop.sh(f"cd {place}; rm -r a; mkdir a; echo 2 > a/v")
    told = [str(note) for _ in range(2) for note in await task.sandbox.outdated()]
    assert len(told) == has_overlays()  # a copied one stays whole
    await task.sync()
    assert await task.sh(f"cat {place}/a/v") == ("2" if has_overlays() else "1")
    assert await task.sandbox.outdated() == ()


@pytest.mark.usefixtures("either_way")
async def test_caches_are_writable_and_the_owners_stay_as_they_are(shop):
    caches = (
        *(".cache/pip", ".cache/uv", ".npm/_cacache", ".local/share/pnpm/store", ".cache/go-build"),
        *("go/pkg/mod", ".cargo/registry", ".m2/repository", ".gradle/caches"),
    )
    write_files(shop.account, {f"{cache}/entry": "sound" for cache in caches})
    kept = {".cargo/credentials.toml": "hunter2", ".cargo/config.toml": "settings"}
    write_files(shop.account, kept | {".cache/huggingface/token": "hunter2"})
    before, task = owners_files(shop), await shop.task()
    await task.sh(f"cd; for c in {' '.join(caches)}; do mkdir -p $c; echo bad > $c/entry; done")
    assert await task.sh("cat ~/.cargo/* ~/.cache/huggingface/* 2> /dev/null || :") == "settings"
    assert owners_files(shop) == before
    assert "bad" not in await (await shop.task("t2")).sh("cat ~/.cache/pip/entry || :")
    assert await task.remove()
    assert not (task.folder / "overlays").exists()


async def test_go_and_cargo_build_what_the_task_has_edited(shop):
    need_programs("go", "cargo")
    shop.link(*map(shutil.which, ("go", "cargo", "rustc")))
    shop.env["RUSTUP_HOME"] = RUSTUP_HOME  # if those two are rustup's
    files = {
        "go.mod": "module shop\ngo 1.19",
        "main.go": 'package main\nimport "fmt"\nfunc main() { fmt.Println("owners") }',
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"',
        "src/main.rs": 'fn main() { println!("owners"); }',
    }
    write_files(shop.project, files)
    shop.sh("go run .; cargo generate-lockfile -q")
    task = await shop.task()
    script = "sed -i s/owners/tasks/ main.go src/main.rs; go run .; cargo run -q"
    assert await task.sh(script) == "tasks\ntasks"
    delivery = await task.deliver()
    assert delivery.files == ("main.go", "src/main.rs")
    assert "build output: target" in str(delivery.notes[0])


async def test_mise_trusts_the_copy_as_it_trusts_the_owners_folder(shop):
    shop.link(package_manager("mise"))
    shop.env["MISE_OFFLINE"] = "1"
    (shop.project / "mise.toml").write_text(
        '[env]\nA = "{{ 1 + 1 }}"\n[tasks.test]\nrun = "cat old.txt"\n'
    )
    shop.sh("mise trust")
    task = await shop.task(pass_env=["MISE_OFFLINE"])
    assert await task.sh("echo new > old.txt; mise run -q test; mise trust -q") == "new"


async def test_a_version_managers_link_in_the_runtime_folder_still_chooses_the_version(shop):
    shop.sh("""
        mkdir -p ../versions/20/bin ../run; ln -s ../versions/20 ../run/shell
        printf '#!/bin/sh\\necho 20 $PYENV_VERSION' > ../versions/20/bin/node
        chmod +x ../versions/20/bin/node
    """)
    run = shop.account / "run"
    shop.env |= {"XDG_RUNTIME_DIR": str(run), "PYENV_VERSION": "3.12"}
    shop.env["PATH"] = f"{run}/shell/bin:{shop.env['PATH']}"
    assert await (await shop.task()).sh("node") == "20 3.12"


async def test_private_registries_are_known_in_the_copy_without_their_tokens(shop):
    need_programs("npm")
    shop.link(shutil.which("npm"))
    (shop.account / ".npmrc").write_bytes(
        b"\xef\xbb\xbf@acme:registry = https://me:hunter2@npm.acme.test/\r\n"
        b"//npm.acme.test/:_authToken=hunter2\r\n_auth=hunter2\r\n"
    )
    shop.env["PIP_INDEX_URL"] = "https://me:hunter2@pypi.acme.test/simple"
    task = await shop.task()
    said = await task.sh("npm config get @acme:registry; echo $PIP_INDEX_URL")
    assert said.split() == ["https://npm.acme.test/", "https://pypi.acme.test/simple"]
    assert "hunter2" not in await task.sh("cat ~/.npmrc; env")


async def test_a_folder_of_a_monorepo_is_a_project(shop):
    shop.sh(
        "mkdir -p services/cart services/prices; echo 1 | tee services/cart/a services/prices/b"
    )
    shop.sh("git add -A; git commit -qm services; echo 2 > services/prices/b")
    task = await shop.task(path=shop.project / "services/cart", workspace="worktree")
    assert await task.sh("pwd; cat a ../prices/b") == f"{shop.project}/services/cart\n1\n2"
    assert (await task.turn("echo 3 > a; git commit -qam mine")).files == ("services/cart/a",)
    assert await task.apply() == ("services/cart/a",)
    assert await task.remove()
    await task.prepare()
    assert await task.sh("cat a") == "3"


async def test_in_place_a_folder_of_a_monorepo_cannot_commit_and_the_chat_names_the_setting(shop):
    task = await shop.task(path=shop.project / "docs")
    _, told = await task.fails("echo x > guide.md; git commit -am mine")
    assert 'workspace = "worktree"' in told


async def test_what_lies_beside_the_project_or_is_handed_in_from_inside_it_is_found(shop):
    shop.sh("mkdir ../prices build; echo near > ../prices/a; echo data > build/a; echo x > a.log")
    task = await shop.task(sandbox_read=[shop.project / "build", shop.project / "docs"])
    assert await task.sh("cat ../prices/a build/a; echo mine > docs/guide.md") == "near\ndata"
    assert (await task.deliver()).files == ("docs/guide.md",)
    _, told = await task.fails("cat a.log")
    assert "`a.log` is not in the task's copy" in told


USUAL_NEEDS = """
import multiprocessing, os, socket
print(multiprocessing.Pool(2).map(abs, [-1, -2]), os.isatty(os.openpty()[1]))
for family, address in ((socket.AF_UNIX, "test.sock"), (socket.AF_INET, ("127.0.0.1", 0))):
    server = socket.create_server(address, family=family)
    print(socket.socket(family).connect_ex(server.getsockname()))
"""


@pytest.mark.parametrize("hosts", [None, []], ids=["open", "allow_hosts"])
async def test_tests_can_have_a_process_pool_a_terminal_and_servers(shop, hosts):
    (shop.project / "needs.py").write_text(USUAL_NEEDS)
    task = await shop.task(allow_hosts=hosts)
    assert await task.sh(f"{sys._base_executable} needs.py") == "[1, 2] True\n0\n0"
    assert await task.deliver() is None


async def test_with_no_sandbox_the_chat_warns_of_the_owners_environment(shop):
    assert (await shop.task("t0", sandbox="off")).told == []
    shop.sh("mkdir .venv; touch .venv/pyvenv.cfg")
    (told,) = (await shop.task(sandbox="off")).told
    assert "may import the owner's code" in told


@pytest.mark.parametrize("commit", ["true", "git add -A", "git add -A; git commit -qm all"])
async def test_environments_and_build_output_are_never_committed(shop, commit):
    shop.sh(
        "rm .gitignore; mkdir build; touch build/run.sh package.json; git add -A; git commit -qm a"
    )
    task = await shop.task()
    delivery = await task.turn(f"""
        {sys._base_executable} -m venv --without-pip env; mkdir -p dist docs/dist docs/__pycache__
        touch dist/a.js docs/dist/page.md docs/__pycache__/a.pyc build/new.sh; {commit}
    """)
    assert delivery.files == ("build/new.sh", "docs/dist/page.md")
    assert "build output: dist, env" in str(delivery.notes[0])
    assert "env/" not in shop.sh("git log --name-only imbridge/t1") + await task.diff()


async def test_setup_prepares_the_copy_and_is_no_work_of_the_tasks(shop):
    setup = "echo lock > tool.lock; echo touched >> app.txt; mkdir -p build; echo . >> build/runs"
    task = await shop.task(setup=setup)
    assert [note.rpartition(": ")[2] for note in task.told] == ["app.txt", "tool.lock"]
    shop.sh("git branch other")
    await task.refresh()
    assert await task.sh("cat tool.lock build/runs; git status -s") == "lock\n."
    shop.sh("echo later >> old.txt")
    await task.refresh()
    assert await task.sh("wc -l < build/runs") == "2"
    assert (await task.turn("echo x > made.txt; git add -A")).files == ("made.txt",)
    assert task.asked == []


async def test_setup_on_the_agents_files_or_with_no_sandbox_goes_through_the_gate(shop):
    task = await shop.task(setup="true")
    await task.turn("echo x > made.txt")
    assert await task.remove()
    await task.prepare()
    assert task.asked == (await shop.task("t2", setup="true", sandbox="off")).asked == ["true"]


async def test_nothing_is_delivered_while_setup_is_unfinished(shop):
    task = shop.open()
    await task.sandbox.prepare()
    await task.sh("rm app.txt; echo x > half.txt")
    assert (await task.deliver(), await task.diff()) == (None, "")
