import os
from itertools import product

from imbridge.policy.real_paths import RealPaths


def test_every_path_resolves_as_the_standard_library_has_it(tmp_path):
    (tmp_path / "folder/inner").mkdir(parents=True)
    links = {"near": "folder/inner", "far": tmp_path / "near", "root": "/", "broken": "gone/x"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    (tmp_path / "folder/inner/back").symlink_to("../..")
    names = (*links, "folder", "inner", "back", "missing", "..", ".", "")
    paths = [f"{tmp_path}/{'/'.join(parts)}" for parts in product(names, repeat=3)]
    paths += ("/", "/etc", "relative/path", "name")
    assert list(map(RealPaths().resolve, paths)) == list(map(os.path.realpath, paths))
