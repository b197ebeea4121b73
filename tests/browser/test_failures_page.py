"""The page opens on the node at which a pass raises, with the answer as its card."""

from chromium import settled
from playwright.sync_api import expect
from support import CASES, cli


def test_the_page_opens_on_the_node_and_its_card_leads_back_to_it(page, tmp_path):
    assert cli("export", CASES / "crashes" / "vector_operand.py", "-o", tmp_path / "page.html").returncode == 1
    page.goto((tmp_path / "page.html").as_uri())
    card = page.locator("#failure")
    expect(page.locator("#inspector h2")).to_contain_text("relax.matmul")
    expect(card).to_contain_text("The shared operand of relax.matmul has rank 1")
    expect(card.locator(".bad")).not_to_contain_text("attrs_type_key")
    expect(card.locator("pre", has_text="attrs_type_key")).to_be_hidden()
    page.get_by_label("Deselect").click()
    settled(page)
    page.get_by_role("button", name="Show the node").click()
    expect(page.locator("#raised #failure")).to_be_visible()
    expect(page.locator("#inspector")).to_contain_text("lv2")
