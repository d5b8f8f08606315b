"""Files that tools run, or take commands from, without anybody asking for that.

No list of them is complete. But tools look for their settings in three places: under hidden names,
in YAML at the top of a project, and in `NAME.config.js`. There, only what is known to be inert is
a plain edit.
"""

import fnmatch
import glob
import posixpath
import re
from functools import cache

from imbridge.plugins.manifests import all_manifests
from imbridge.policy.secret_files import any_of

_KNOWN = """
    .git .gitconfig .gitattributes .gitmodules .githooks githooks git-hooks .hg .svn .jj
    .husky .pre-commit-config.y*ml lefthook*.y*ml .lefthook* .lintstagedrc* lint-staged.config.*
    .gitlab-ci* .gitlab .circleci .buildkite .travis.yml .drone.yml .woodpecker* .ci
    jenkinsfile jenkinsfile[._-]* *.jenkinsfile buildspec*.y*ml appspec.y*ml dangerfile*
    azure-pipelines*.y*ml bitbucket-pipelines.yml cloudbuild*.y*ml cloudbuild*.json *[.-]ci.y*ml
    .gitea .forgejo .appveyor.yml appveyor.yml .readthedocs.y*ml netlify.toml vercel.json
    renovate.json* .worktreeinclude
    .mcp.json .agents .cursor .windsurf .continue .aider* .imbridge
    .vscode *.code-workspace .idea .zed .devcontainer .devcontainer.json .gitpod.yml .exrc .vimrc
    .nvim.lua .nvimrc .dir-locals.el .gdbinit .lldbinit .pdbrc .rprofile .irbrc
    .envrc .direnv mise.toml .mise.toml .mise mise.local.toml .tool-versions
    .profile .bashrc .bash_* .zshrc .zshenv .zprofile .zlogin .zlogout .tmux.conf .config .local
    .cargo .mvn .yarn .yarnrc* .pnpmfile.cjs .pnp.* bunfig.toml .ripgreprc .curlrc .wgetrc .jq
    launchagents sitecustomize.py usercustomize.py *.pth site-packages .venv venv node_modules
"""
_GITHUB_RUNS = re.compile(r"(^|/)\.github(/(workflows|actions|hooks|scripts)(/|$)|/dependabot)")

_INERT_HIDDEN = any_of("""
    .*ignore .gitkeep .keep .editorconfig .mailmap .git-blame-ignore-revs .nojekyll .ds_store
    .*.example .*.sample .*.template .*.dist .*.tmp .*.bak .*.orig .*.log .tmp .well-known
    .coverage .pytest_cache .mypy_cache .ruff_cache .changeset
""")
_INERT_ON_GITHUB = re.compile(
    r"\A\.github(/(codeowners|funding\.yml|[^/]+\.md|(issue|pull_request)_template(/.*)?))?\Z"
)
_YAML = any_of("*.yml *.yaml")
_INERT_YAML = any_of("""
    config.* config[_-]* _config.* settings* data* environment* conda* compose.* docker-compose*
    openapi* swagger* schema* mkdocs.* pubspec.* chart.* values* *-lock.yaml *.example.*
""")
_SCRIPTED_SETTINGS = re.compile(r"[\w-]+\.config\.[cm]?[jt]s")
_CI_FOLDERS = ("ci", "pipelines")


@cache
def _known() -> re.Pattern[str]:
    globs = _KNOWN.split()
    for manifest in all_manifests():
        globs += map(glob.escape, (*manifest.settings_folders, *manifest.project_settings))
        globs += manifest.settings_patterns
    return re.compile("|".join(fnmatch.translate(each.casefold()) for each in globs))


def is_known_to_run(relative_path: str) -> bool:
    parts = relative_path.casefold().split("/")
    # A file named HEAD can turn its folder into a repository, with a configuration of its own.
    return (
        any(_known().match(part) for part in parts)
        or bool(_GITHUB_RUNS.search("/".join(parts)))
        or posixpath.basename(relative_path) == "HEAD"
    )


def may_be_settings(relative_path: str, *, beside_package: bool) -> bool:
    """`beside_package`: its folder has a `package.json`."""
    path = relative_path.casefold()
    if path == "." or _INERT_ON_GITHUB.match(path):
        return False
    *folders, name = parts = path.split("/")
    if any(part.startswith(".") and not _INERT_HIDDEN.match(part) for part in parts):
        return True
    if _YAML.match(name):
        return folders[0] in _CI_FOLDERS if folders else not _INERT_YAML.match(name)
    return bool(_SCRIPTED_SETTINGS.fullmatch(name)) and (beside_package or not folders)
