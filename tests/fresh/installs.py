"""pip installs the wheel and the git URL with each extra alone. Part of `make fresh`.

Nothing is pinned, so the dependencies are those that a new user gets today.
"""

import os
import shutil
import sys

import pytest

from tests.fresh.extras import CODE, check_imports, check_refusals
from tests.package import as_git_url, as_wheel, copy_source, run
from tests.tools import ROOT

# For each extra, tests that use its feature through the installed command.
USES = {
    None: ["tests/e2e/test_restarts.py::test_a_new_request_ends_the_offer_to_resume"],
    "console": ["tests/fresh/features.py::test_the_console_serves_its_pages"],
    "desktop": [
        "tests/tray/test_tray.py::test_the_command_ends_from_its_menu_and_with_the_session",
        "tests/e2e/test_screens.py::test_below_trusted_a_look_is_free_and_input_has_a_card_and_a_grant[local]",
    ],
    "fleet": ["tests/fresh/features.py::test_a_runner_works"],
    "matrix": [
        "tests/e2e/test_matrix_encrypted.py::test_no_level_shows_the_keys_even_if_their_folder_is_listed"
    ],
    "voice": [
        "tests/voice/test_owner.py::test_a_named_model_is_fetched_whole_or_not_at_all_and_then_works"
    ],
}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("extra", [None, *CODE])
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_it_installs_and_works(package, extra, tmp_path):
    source, venv = copy_source(tmp_path / "source"), tmp_path / "venv"
    built = package(source)
    # Debian 12's pip wants a host in a git URL that has extras.
    url = built.replace("///", "//localhost/") if package is as_git_url else built.as_uri()
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    run(*pip, "install", "--no-compile", f"imbridge[{extra or ''}] @ {url}", cwd=venv)
    shutil.rmtree(source)

    check_imports(venv, extra)
    if package is as_git_url:  # pip builds the same wheel from it
        assert "imbridge" in run(venv / "bin/imbridge", "--version", cwd=venv)
        return
    if not extra:
        check_refusals(venv, tmp_path)
    env = os.environ | {"IMBRIDGE_TEST_COMMAND": str(venv / "bin/imbridge"), "CI": "true"}
    run(
        sys.executable,
        "-m",
        "pytest",
        "--basetemp",
        tmp_path / "t",
        *USES[extra],
        cwd=ROOT,
        env=env,
    )
