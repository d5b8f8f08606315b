import shutil

from imbridge.config.model import Project
from imbridge.doctor.screens import check_screens
from imbridge.runner.screen import needs
from tests.tools import need_bubblewrap, need_programs


def faults(project):
    return {each.text: each.fix for each in check_screens(project) if not each.ok}


def test_no_program_is_taken_from_where_the_agent_can_write(tmp_path, monkeypatch):
    for folder in ("shop/bin", "cache/bin", "owners"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "xdotool").touch(mode=0o755)
    (tmp_path / "to-shop").symlink_to("shop")
    (tmp_path / "shop/out").symlink_to("../owners")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/xdotool").symlink_to("../shop/bin/xdotool")
    folders = ("cache/bin", "to-shop/bin", "shop/out", "links", "owners")
    monkeypatch.setenv("PATH", ":".join(str(tmp_path / folder) for folder in folders))
    shop = Project(path=tmp_path / "shop", sandbox_write=(tmp_path / "cache",))
    assert needs.find("xdotool", shop) == str(tmp_path / "owners/xdotool")


def test_doctor_names_what_is_missing_with_its_command(tmp_path, monkeypatch):
    need_bubblewrap()
    need_programs("chromium", "Xvfb", "xdotool", "xclip", "dbus-daemon", "fc-list")
    shop = Project(path=tmp_path / "shop", screen="private", allow_hosts=())
    assert faults(shop) == {}

    # The project's own programs do not count.
    for folder, names in {"bin": ("bwrap", "true", "fc-list"), "shop/bin": ("Xvfb",)}.items():
        (tmp_path / folder).mkdir(parents=True)
        for name in names:
            (tmp_path / folder / name).symlink_to(shutil.which(name))
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    monkeypatch.setenv("PATH", f"{tmp_path}/shop/bin:{tmp_path}/bin")
    monkeypatch.setattr(needs, "find_spec", lambda name: None)
    assert [fix.partition(" install ")[2] for fix in faults(shop).values()] == [
        *("'imbridge[desktop]'", "xvfb xdotool xclip", "dbus at-spi2-core", "chromium"),
        *("fonts-dejavu-core", "fonts-wqy-microhei", "fonts-noto-color-emoji"),
    ]
    plain = Project(path=shop.path)
    assert faults(plain) == {}
    assert "apt-get install chromium" in next(check_screens(plain)).text

    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    found = " ".join(
        faults(shop.model_copy(update={"sandbox": "off", "allow_hosts": None, "real_screen": True}))
    )
    assert "only in a sandbox" in found
    assert "not supported" in found
