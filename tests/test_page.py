import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from local_servers import serving
from playwright.sync_api import expect, sync_playwright

from askance.server.app import Options, create_app

expect.set_options(timeout=60_000)
HAND_OVER = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "photo.jpg", { type: "image/jpeg" }));
  const Kind = kind === "drop" ? DragEvent : ClipboardEvent;
  document.dispatchEvent(new Kind(kind, { dataTransfer: data, clipboardData: data }));
}"""


@pytest.fixture(scope="module")
def page(guard, library):
    app = create_app(guard, Options(library=str(library.store.folder), key="secret"))
    with serving(app) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700}, base_url=url)
        page.foreign = []
        page.on("request", lambda request: request.url.startswith((url, "data:")) or page.foreign.append(request.url))
        yield page
        browser.close()


def ask(page, question):
    page.get_by_label("API key").fill("secret")
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def test_by_keyboard_on_a_phone(page, photos):
    page.goto("/")
    page.keyboard.press("Tab")
    expect(page.locator("#photo")).to_be_focused()
    page.locator("#photo").set_input_files(photos / "coffee.png")
    expect(page.get_by_label("Question")).to_be_focused()
    ask(page, "Is the dog near the cup? <b>")
    expect(page.get_by_role("status")).to_have_text("I don't see a dog in this photo.")
    expect(page.locator("mark.false")).to_have_text("dog")
    expect(page.locator("#marked")).to_have_text("Is the dog near the cup? <b>")
    assert Axe().run(page).violations_count == 0
    ask(page, "Is there a cup?")
    expect(page.get_by_role("status")).to_contain_text("Answer: yes")
    expect(page.locator("#example-list img")).to_have_count(3)
    assert Axe().run(page).violations_count == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.foreign == []


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_dropping_and_pasting(page, photos, kind):
    page.goto("/")
    page.evaluate(HAND_OVER, [kind, list((photos / "rocket.jpg").read_bytes())])
    expect(page.get_by_alt_text("Your photo")).to_be_visible()
    ask(page, "Where is the zebra?")
    expect(page.get_by_role("status")).to_contain_text("I don't see a zebra")
