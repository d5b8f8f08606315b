"""What `imbridge doctor` says about a Discord application."""

from collections.abc import Iterator

from adapters.chats.discord.api import Api
from adapters.chats.discord.gateway import greeted
from adapters.chats.discord.wire import Application, GatewayInfo, Guild, Guilds
from imbridge.ports.chat import ChatError, Finding

PERMISSIONS = {
    "View Channels": (1 << 10, "see mentions"),
    "Send Messages": (1 << 11, "post"),
    "Send Messages in Threads": (1 << 38, "answer in threads"),
    "Create Public Threads": (1 << 35, "give each task a thread"),
    "Read Message History": (1 << 16, "read threads or get files"),
    "Attach Files": (1 << 15, "send files"),
    "Add Reactions": (1 << 6, "show that it took a request"),
}
_ESSENTIAL = ("View Channels", "Send Messages", "Send Messages in Threads")
_ADMINISTRATOR = 1 << 3
_FEW_SESSIONS = 100


async def diagnose(api: Api) -> list[Finding]:
    application = await api.call("GET", "/applications/@me", Application)
    guilds = (await api.call("GET", "/users/@me/guilds", Guilds)).root
    return [*_settings(application), *_servers(application, guilds), await _gateway(api)]


def _settings(application: Application) -> Iterator[Finding]:
    if application.interactions_endpoint_url:
        fix = "Empty Interactions Endpoint URL under General Information."
        yield Finding(False, "clicks go to a web address, and never reach the bridge", fix)
    if not application.reads_content:
        text = "without the Message Content Intent, the bot reads only what mentions it"
        yield Finding(False, text, "Switch it on under Bot, for threads and replies.", fatal=False)
    if application.bot_public:
        fix = "Set Install Link to None under Installation, then switch off Public Bot under Bot."
        yield Finding(False, "anyone can add the bot to a server", fix, fatal=False)


def _servers(application: Application, guilds: list[Guild]) -> list[Finding]:
    wanted = sum(bit for bit, _ in PERMISSIONS.values())
    link = (
        f"https://discord.com/oauth2/authorize?client_id={application.id}"
        f"&scope=bot&permissions={wanted}"
    )
    if not guilds:
        return [Finding(False, "the bot is in no server", f"Add it with this link: {link}")]
    return [
        Finding(
            False,
            f"without the permission {name} in {guild.name!r}, the bot cannot {use}",
            f"Give it to the bot's role, or add the bot again: {link}",
            fatal=name in _ESSENTIAL and len(guilds) == 1,
        )
        for guild in guilds
        for name, (bit, use) in PERMISSIONS.items()
        if not guild.permissions & (bit | _ADMINISTRATOR)
    ] or [Finding(True, "the bot's role has every permission that it needs")]


async def _gateway(api: Api) -> Finding:
    """No session is started, so no event comes and none of the day's sessions is spent."""
    info = await api.call("GET", "/gateway/bot", GatewayInfo)
    if info.remaining < _FEW_SESSIONS:
        text = f"only {info.remaining} of today's sessions are left, so the bridge rations them"
        return Finding(False, text, "Stop any other program that uses this token.", fatal=False)
    try:
        async with greeted(api, info.url):
            return Finding(True, "the gateway connects")
    except ChatError as error:
        return Finding(False, str(error), "Let websockets through HTTPS_PROXY, if it is set.")
