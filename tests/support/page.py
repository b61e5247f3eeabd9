"""Using the web page as a person would."""

import json
import os
import subprocess
from urllib.parse import parse_qsl, urlencode

from playwright.sync_api import expect


def visit(page, service, **place):
    page.goto(f"{service.url}/#{urlencode(place)}")
    settle(page)


def settle(page):
    """Wait until the view that the address names is drawn."""
    page.wait_for_function("() => document.getElementById('view').dataset.place === location.hash")


def place_of(page):
    return dict(parse_qsl(page.url.partition("#")[2], keep_blank_values=True))


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    settle(page)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def ask(page, kind):
    follow(page, "New analysis")
    page.click(f'[data-kind="{kind}"]')
    settle(page)


def field(scope, name):
    return scope.locator(f'[data-field="{name}"]').locator("visible=true").first


def error_at(scope, name):
    return field(scope, name).locator("> .error")


def choose(scope, **labels):
    for name, label in labels.items():
        field(scope, name).get_by_role("combobox").first.select_option(label=label)


def type_in(scope, **texts):
    for name, text in texts.items():
        field(scope, name).locator("input[type=text]").fill(text)


def tick(scope, name, *labels):
    """Tick or untick, after taking the choice over from the service."""
    row = field(scope, name)
    for mode in row.get_by_text("Choose", exact=True).all():
        mode.click()
    for label in labels:
        row.get_by_role("checkbox", name=label, exact=True).click()


def add_term(page, form, *parts):
    builder = field(page, "predictors").locator(".builder")
    builder.evaluate("node => node.open = true")
    builder.get_by_label("Kind of term").select_option(label=form)
    for at, part in enumerate(parts):
        builder.locator(".dependent select").nth(at).select_option(label=part)
    press(builder, "Add term")


def more_options(page):
    page.locator("summary:text('More options')").evaluate_all(
        "nodes => nodes.forEach(node => node.parentNode.open = true)"
    )


def spec_of(page):
    return json.loads(page.get_by_label("The spec as JSON").input_value())


def choose_file(page, text, name="table.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator(".drop:visible input").last.set_input_files(file)


def drag(page, *paths):
    """Drag files from the disk onto the page, through the browser's own input."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 200, "data": data})


def open_example(page, service, table, kind):
    visit(page, service, table=table, ask=kind)
    press(page, "Fill in the example")


def fits_a_phone(page):
    before = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    fits = page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size(before)
    return fits


def upload(page, service, text, name="table.csv"):
    """Upload a table, and return its id once it is on screen."""
    visit(page, service)
    choose_file(page, text, name)
    expect(page.locator(".grid")).to_be_visible()
    return place_of(page)["table"]


def submit(page, service):
    """Press Run, and return the job as soon as it is accepted."""
    page.click("#run")
    expect(page.locator(".heading .status, .error:not(:empty)").first).to_be_visible()
    assert not (errors := page.locator(".error:not(:empty)").all_inner_texts()), errors
    return service.job({"id": place_of(page)["job"]})


def run(page, service):
    """Press Run, and return the job once its report is on the page."""
    job = submit(page, service)
    expect(page.locator("#report article, .error:not(:empty)").first).to_be_visible()
    assert not (errors := page.locator("main > .error:not(:empty)").all_inner_texts()), errors
    return service.job(job)


def saved(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path().read_bytes()


def run_copied_command(page, **environment):
    page.get_by_text("As JSON, and with curl").click()
    press(page, "Copy curl command")
    expect(page.get_by_text("Copied.")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"no_proxy": "127.0.0.1"} | environment
    done = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)
