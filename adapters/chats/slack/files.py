"""In a Slack Connect channel, a post gives only the id of each file."""

from contextlib import suppress

from pydantic import ValidationError

from adapters.chats.shared.background import best_effort
from adapters.chats.slack.api import Api
from adapters.chats.slack.wire import Post, SharedFile


async def with_file_details(post: Post, api: Api) -> Post:
    """A file that cannot be looked up stays as it is, and is named as unavailable."""
    files = (*post.files, *(file for inset in post.attachments for file in inset.files))
    if not (ids := [file.id for file in files if file.file_access == "check_file_info"]):
        return post
    found: dict[str | None, SharedFile] = {}
    async with best_effort("look up a file on Slack"):
        for file_id in ids:
            answer = await api.call("files.info", file=file_id)
            with suppress(ValidationError):
                found[file_id] = SharedFile.model_validate(answer["file"])

    def detailed(files: tuple[SharedFile, ...]) -> dict[str, object]:
        return {"files": tuple(found.get(file.id, file) for file in files)}

    insets = tuple(inset.model_copy(update=detailed(inset.files)) for inset in post.attachments)
    return post.model_copy(update={**detailed(post.files), "attachments": insets})
