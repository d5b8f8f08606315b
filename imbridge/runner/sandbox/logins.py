"""Tools that seem logged out in the sandbox, and do not say which file they missed."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Login:
    """How a tool says that it is logged out, and where its login is kept."""

    complaint: str  # a regular expression
    stores: tuple[str, ...] = ()  # relative to the account's home folder
    variables: tuple[str, ...] = ()  # that hold the login itself
    moved_by: tuple[str, ...] = ()  # variables that name another store, or a socket
    to_forge: bool = False  # most of what it is wanted for, the bridge does without it


LOGINS = (
    Login(
        r"gh auth login",
        (".config/gh",),
        ("GH_TOKEN", "GITHUB_TOKEN"),
        ("GH_CONFIG_DIR",),
        to_forge=True,
    ),
    Login(r"glab auth login", (".config/glab-cli",), ("GITLAB_TOKEN",), to_forge=True),
    Login(
        r"unable to locate credentials|config profile \(.*\) could not be found",
        (".aws",),
        ("AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
        ("AWS_SHARED_CREDENTIALS_FILE",),
    ),
    Login(
        r"server localhost:8080 was refused|current-context is not set|cluster unreachable",
        (".kube",),
        moved_by=("KUBECONFIG",),
    ),
    Login(
        r"gcloud auth login|default credentials were not found",
        (".config/gcloud",),
        ("GOOGLE_APPLICATION_CREDENTIALS",),
    ),
    Login(r"run 'az login'", (".azure",)),
    Login(
        r"permission denied \(publickey|host key verification failed",
        (".ssh",),
        moved_by=("SSH_AUTH_SOCK",),
    ),
    Login(r"connection to your authentication agent", moved_by=("SSH_AUTH_SOCK",)),
    Login(r"gpg failed to sign|no secret key", (".gnupg",), moved_by=("GNUPGHOME",)),
    Login(
        r"could not read username for",
        (".git-credentials", ".config/git/credentials", ".netrc", ".config/gh"),
    ),
    Login(r"ENEEDAUTH|npm (error|ERR!) code E401", (".npmrc",), ("NPM_TOKEN",)),
    Login(r"no password supplied", (".pgpass",), ("PGPASSWORD",)),
    Login(r"connect to the docker daemon", ("/var/run/docker.sock",), moved_by=("DOCKER_HOST",)),
)
