"""Only a plain file of a known size is read."""

import os

import pytest

from imbridge.common.plain_files import plain_content


@pytest.mark.parametrize(("content", "read"), [(b"", b""), (b"four", b"four"), (b"fives", None)])
def test_a_file_is_read_up_to_the_limit(tmp_path, content, read):
    (file := tmp_path / "file").write_bytes(content)
    (link := tmp_path / "link").symlink_to(file)
    assert plain_content(file, 4) == plain_content(link, 4) == read
    assert plain_content(link, 4, follow=False) is None


@pytest.mark.parametrize("target", ["pipe", "missing", ".", "/dev/zero", "/proc/self/status"])
def test_nothing_else_is(tmp_path, target):
    os.mkfifo(tmp_path / "pipe")
    (link := tmp_path / ".gitignore").symlink_to(target)
    assert plain_content(link, 10**6) is None
