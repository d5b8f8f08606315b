"""`make run`: the bridge runs from the very folder that its tasks have copies of."""

import shutil
import sys
import sysconfig

from tests.owner import Owner
from tests.tools import ROOT, need_bubblewrap


def checkout(owner):
    """With an editable install in `.venv`, whose dependencies are those of the tests."""
    for package in ("imbridge", "adapters", "approvals_cards"):
        shutil.copytree(ROOT / package, owner.project / package)
    shutil.copy(ROOT / ".gitignore", owner.project)
    owner.sh(f"""
        git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm a
        {sys._base_executable} -m venv --without-pip .venv; cd .venv/lib/*/site-packages
        printf '%s\\n' {owner.project} {sysconfig.get_path("purelib")} > editable.pth
    """)


def test_a_task_tests_its_own_edits_to_imbridge_and_cannot_break_the_bridge(tmp_path):
    need_bubblewrap()
    checkout(owner := Owner(tmp_path))
    owner.write(
        f'[chats.terminal]\n[projects.own]\npath = "{owner.project}"\nagent = "shell"\n'
        'level = "trusted"\nallow_hosts = []\n[[projects.own.rules]]\naction = "allow"\n'
        'command = "sh"\n'
    )
    (owner.project / "edit.sh").write_text(
        "echo 'print(6 * 7)' > imbridge/__main__.py; cd /; python -m imbridge; cd - > /dev/null\n"
        "for f in imbridge/runner/scripts/*.py; do echo broken > $f; done; rm -r .venv/*\n"
    )
    said = owner.sh("""
        printf '!sh edit.sh\\n!cat imbridge/runner/scripts/entry.py\\n' |
            .venv/bin/python -m imbridge connect
    """)
    assert {"42", "broken"} <= {*said.splitlines()}
    assert "On branch" in said
    assert owner.sh("git status -s; ls .venv/pyvenv.cfg") == "?? edit.sh\n.venv/pyvenv.cfg"
