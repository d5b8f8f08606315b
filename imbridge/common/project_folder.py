"""Which folders can be a project."""

from pathlib import Path

from imbridge.ports.phrase import Problem, phrase


def check_project_folder(path: Path, account_home: Path) -> None:
    folder = path.resolve()
    if account_home.resolve().is_relative_to(folder) or _is_a_home(folder):
        raise Problem(
            phrase(
                "`{path}` cannot be a project, because it is or holds a home folder. "
                "Choose the folder of one project.",
                path=path,
            )
        )


def _is_a_home(folder: Path) -> bool:
    homes = {Path("/home").resolve(), Path("/Users")}
    return folder == Path("/root") or folder in homes or folder.parent in homes
