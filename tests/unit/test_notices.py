"""The licences of the font and of plotly.js ask that their notices go with every copy."""

from importlib import metadata, resources

from support import ROOT, TRACES

import passlens


def test_the_offline_page_holds_the_licences_of_the_installed_packages(tmp_path):
    page = (
        passlens.trace(TRACES / "version-1-wrong-function.passlens")
        .save(tmp_path / "a.html")
        .read_text(encoding="utf-8")
    )
    notices = page.partition('id="third-party-notices">')[2].partition("</script>")[0]
    assert notices == (ROOT / "THIRD_PARTY_NOTICES.md").read_text(encoding="utf-8")
    assert (resources.files("fontpkg_jetbrains_mono") / "LICENSE").read_text().strip() in notices
    [plotly] = (file.read_text() for file in metadata.files("plotly") if file.name == "LICENSE.txt")
    assert plotly[plotly.index("Permission is hereby granted") :].strip() in notices  # the years change with releases


def test_an_svg_holds_no_font_and_so_needs_no_notice(tmp_path):
    picture = (
        passlens.trace(TRACES / "version-1-wrong-function.passlens")
        .save(tmp_path / "a.svg")
        .read_text(encoding="utf-8")
    )
    assert "JetBrains Mono" in picture and "@font-face" not in picture and "base64" not in picture
