import shutil

from imbridge.common.own_programs import distrust
from imbridge.config.model import Project
from imbridge.doctor.screens import check_screens
from imbridge.runner.screen import needs
from tests.tools import need_bubblewrap, need_programs


def faults(project):
    return {each.text: each.fix for each in check_screens(project) if not each.ok}


def test_doctor_names_what_is_missing_with_its_command(tmp_path, monkeypatch):
    need_bubblewrap()
    need_programs("chromium", "Xvfb", "xdotool", "xclip", "dbus-daemon", "fc-list")
    shop = Project(path=tmp_path / "shop", screen="private", allow_hosts=())
    assert faults(shop) == {}

    # The project's own programs do not count.
    distrust([shop.path])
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
