"""What a user does on the page."""

import json
import shlex
import subprocess

from playwright.sync_api import expect

from tests.support.deployment import environment, until

MARKUP = "<img src=x onerror=alert(1)>'\"$(id)"


def form(page, name):
    return page.get_by_role("form", name=name, exact=True)


def field(place, label):
    return place.get_by_label(label, exact=True).filter(visible=True)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def fill(place, labelled=(), **values):
    for label, value in (dict(labelled) | values).items():
        control = field(place, label)
        control.select_option(value) if control.evaluate("e => e.tagName") == "SELECT" else control.fill(str(value))


def add_row(place, noun, labelled=(), **values):
    press(place, f"Add a {noun}")
    row = place.get_by_role("group", name=f"{noun} ").last
    fill(row, labelled, **values)
    return row


def finished_id(page, heading=""):
    expect(page.locator("#sample h2").first).to_contain_text(heading)
    expect(page.get_by_role("img", name="Scatter: Random")).to_be_visible()
    return page.url.rpartition("/")[2]


def downloaded(place, button):
    with getattr(place, "page", place).expect_download() as download:
        press(place, button)
    return download.value.path().read_bytes()


def body_of(form):
    """The JSON in a form's curl line."""
    words = shlex.split(form.locator(".curl code").text_content())
    return json.loads(words[words.index("--json") + 1])


def run_curl(place, folder, **settings):
    """Copy the place's curl line, and run it."""
    place.page.evaluate("navigator.clipboard.writeText('')")
    place.get_by_role("button", name="Copy curl").click()
    # The button says "Copied" too briefly for a busy machine to be sure of seeing it.
    line = until(lambda: place.page.evaluate("navigator.clipboard.readText()"))
    env = environment(**settings) | {"no_proxy": "*"}
    return subprocess.run(["sh", "-c", line], cwd=folder, env=env, capture_output=True, text=True, check=True).stdout


def hold_request(page, pattern):
    """Hold the next request that matches `pattern`. Return a function that waits for it and returns its route."""
    routes = []
    page.route(pattern, lambda route: routes.append(route), times=1)

    def wait_for_route():
        until(lambda: page.evaluate("true") and routes)  # Playwright runs handlers only during its own calls
        return routes[0]

    return wait_for_route


def problem_of(control):
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control).to_be_focused()
    return control.locator("..").get_by_role("alert")


def bounded(place):
    """The estimate and the bound that a place shows."""
    return tuple(map(float, place.inner_text().split("±")))


def call_module(page, module, script, argument):
    """Evaluate `script`, a function of the module and the argument."""
    return page.evaluate(f"async (given) => ({script})(await import('/static/js/{module}.js'), given)", argument)
