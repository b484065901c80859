import gzip
import io
import re
import textwrap

import polars as pl
from playwright.sync_api import Page, expect

from tests.support.waiting import wait_until

HELD_COUNT = """
    import os, time
    from mrjobs import agg, job

    def map_line(line, emit):
        while not os.path.exists(job.args["gate"]):
            time.sleep(0.02)
        job.count("lines")
        print("saw", line)
        for word in line.split():
            emit(word, 1)

    reducer = agg.sum
"""
NUMBERS = """
    from mrjobs import agg

    def map_line(line, emit):
        emit("total", int(line))

    reducer = agg.sum
"""


def write_job(page: Page, script: str, dataset: str, arguments: str = "") -> None:
    page.goto("/jobs/new/")
    type_script(page, script)
    page.get_by_label("Dataset", exact=True).fill(dataset)
    if arguments:
        page.get_by_text("Arguments and files").click()
        page.get_by_label("Arguments", exact=True).fill(arguments)


def type_script(page: Page, script: str) -> None:
    page.locator("#editor").click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(textwrap.dedent(script).lstrip())


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def expect_state(page: Page, state: str) -> None:
    expect(page.locator("#job")).to_have_attribute("data-state", state)


def download(page: Page, name: str) -> str:
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path().read_text()


def test_opening_a_sign_in_link_is_all_it_takes(visitor, cluster):
    visitor.goto(cluster.cli("service", "setup").stdout.split()[-1])
    expect(visitor.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    expect(visitor.get_by_label("Account: admin")).to_be_visible()


def test_write_try_submit_watch_and_download(page, cluster, folder, gate):
    cluster.nodes["a"].write(f"{folder}/one.txt", "to be or not to be\n=1+1 <b>bold</b>\n")
    cluster.nodes["b"].write(f"{folder}/two.txt", " ".join(f"w{n:02}" for n in range(20)))
    write_job(page, NUMBERS.replace("int(line)", "len(line)"), f"{folder}/*.txt")
    expect(page.locator("#matches")).to_contain_text("2 files, 115 B on 2 nodes")
    press(page, "Try on a sample")
    expect(page.locator("#sample tbody tr").first).to_have_text("'total'18")
    press(page, "Plan")
    expect(page.locator("#plan")).to_contain_text("two.txt")

    write_job(page, HELD_COUNT, f"{folder}/*.txt", f"gate={gate.path}")
    press(page, "Submit")
    expect(page.locator("#verdict")).to_contain_text("Running map")
    expect(page.locator(".track .live").first).to_be_visible()
    page.get_by_text("By node", exact=True).click()
    page.evaluate("window.neverReloaded = true")
    gate.open()
    expect(page.locator("#verdict")).to_contain_text("Read 115 B in 2 files and made 26 rows")
    assert page.evaluate("window.neverReloaded")
    expect(page.locator("#by-node table")).to_be_visible()  # Updates leave it open.
    expect(page.locator("#counters")).to_contain_text("lines3")
    expect(page.locator("#log")).to_contain_text("saw to be or not to be")
    expect(page.locator("#local-share")).to_have_text("100%")
    expect(page.locator("#table tbody tr").first).to_have_text("<b>bold</b>1")
    expect(page.locator("#chart .label").first).to_have_text(re.compile("be|to"))
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#table")).to_contain_text("13–24 of 26 rows")
    rows = dict(pl.read_csv(io.StringIO(download(page, "CSV"))).rows())
    assert (len(rows), rows["to"], rows["'=1+1"]) == (26, 2, 1)


def test_mistakes_show_in_place_and_lose_nothing(page, cluster, folder, tmp_path):
    cluster.nodes["b"].write(f"{folder}/n.txt", "1\n")
    helper = tmp_path / "helper.py"
    helper.write_text("FACTOR = 21")
    write_job(page, NUMBERS.replace("emit):", "emit)"), folder, "unused=1")
    page.get_by_label("Files to ship").set_input_files(helper)
    press(page, "Submit")
    expect(page.locator("#outcome")).to_contain_text("Line 3 failed")
    expect(page.locator("#editor .culprit")).to_be_visible()

    type_script(page, NUMBERS.replace("int(line)", "2 * __import__('helper').FACTOR"))
    dataset = page.get_by_label("Dataset", exact=True)
    dataset.fill("nowhere/*")
    press(page, "Submit")
    expect(page.locator("#id_datasets_error")).to_contain_text("nowhere")
    expect(dataset).to_be_focused()
    dataset.fill(folder)
    press(page, "Submit")
    expect(page.locator("#table tbody")).to_have_text("total42")


def test_read_a_failure_then_set_the_bad_record_aside(page, cluster, folder):
    cluster.nodes["b"].write(f"{folder}/n.txt", "1\n2\nthree\n4\n")
    write_job(page, NUMBERS, folder)
    press(page, "Submit")
    verdict = page.locator("#verdict")
    expect(verdict).to_contain_text("Line 4 of job.py failed.")
    expect(verdict.locator(".culprit")).to_contain_text("int(line)")
    expect(verdict).to_contain_text(f"While reading {folder}/n.txt, line 3")
    expect(verdict.locator(".record")).to_have_text("three")
    expect(verdict).to_contain_text(f"mrjobs replay {page.url.split('/')[-2]}")

    page.get_by_role("link", name="Edit and resubmit").click()
    page.get_by_text("Input", exact=True).click()
    page.get_by_label("Bad records allowed").fill("1")
    press(page, "Submit")
    expect(page.locator("#table tbody")).to_have_text("total7")
    expect(page.locator("#result")).to_contain_text("1 bad record was set aside")
    page.get_by_role("link", name="Look at it").click()
    expect(page.locator(".entry")).to_contain_text("line 3")
    assert '"three"' in download(page, "JSON Lines")


def test_cancel_retry_and_delete(page, cluster, folder, gate):
    cluster.nodes["a"].write(f"{folder}/one.txt", "word\n")
    write_job(page, HELD_COUNT, folder, f"gate={gate.path}")
    press(page, "Submit")
    expect_state(page, "running")
    press(page, "Cancel")
    expect(page.locator("#verdict")).to_contain_text("cancelled by browser")
    gate.open()
    press(page, "Retry")
    expect(page.locator("#table tbody")).to_have_text("word1")
    page.once("dialog", lambda question: question.accept())
    press(page, "Delete")
    expect(page.get_by_text("Deleted job.py")).to_be_visible()


def test_browse_preview_and_run_a_built_in_on_a_phone(page, cluster, folder):
    def fits() -> bool:
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    table = io.BytesIO()
    pl.DataFrame({"city": ["Oslo"], "amount": [2.5]}).write_parquet(table)
    cluster.nodes["a"].write(f"{folder}/t.parquet", table.getvalue())
    cluster.nodes["b"].write(f"{folder}/log[1].gz", gzip.compress(b"GET /\nPOST /" + b"x" * 300))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"/datasets/?path={folder}")
    page.get_by_role("link", name="t.parquet").click()
    expect(page.locator("tbody")).to_have_text("Oslo2.5")
    page.go_back()
    page.get_by_role("link", name="log[1].gz").click()
    expect(page.locator(".listing")).to_contain_text("POST /")
    assert fits()
    page.get_by_role("link", name="New job on this file").click()
    page.get_by_role("radio", name="grep").check()
    page.get_by_label("Pattern", exact=True).fill("^post")
    page.get_by_label("Match either case").check()
    assert fits()
    press(page, "Submit")
    expect(page.locator("#table tbody")).to_contain_text("POST /")
    assert fits()
    for name in ("Jobs", "Nodes", "Account"):
        page.locator(".top").get_by_role("link", name=re.compile(f"^{name}")).click()
        expect(page).to_have_title(f"{name} · mrjobs")
        assert fits(), name


def test_an_example_can_be_undone_and_the_editor_left_by_keyboard(page):
    write_job(page, "# mine", "")
    page.get_by_label("Start from an example").select_option("wordcount.py")
    expect(page.locator("#id_script")).to_have_value(re.compile("def map_line"))
    page.locator("#editor").click()
    page.keyboard.press("ControlOrMeta+Z")
    expect(page.locator("#id_script")).to_have_value("# mine")
    page.keyboard.press("Escape")
    for _ in range(2):  # Ace's gutter is a stop of its own.
        page.keyboard.press("Tab")
    assert not page.evaluate("document.activeElement.closest('#editor')")


def test_the_admin_console_flower_and_the_api_docs_open(page, cluster, folder):
    cluster.nodes["b"].write(f"{folder}/one.txt", "word\n")
    job = cluster.client.submit("wordcount", folder, name=f"count {folder}")
    job.wait()
    page.goto("/")
    page.get_by_role("link", name="Admin", exact=True).click()
    page.locator("#jobs-job").get_by_role("link").click()
    page.get_by_role("link", name=job.id, exact=True).click()
    expect(page.locator(".field-children")).to_contain_text(f"{folder}/one.txt")

    attempt = job.attempts()[0]
    wait_until(lambda: page.request.get(f"/flower/task/{attempt['id']}").ok, "Flower to see it")
    page.goto(f"/jobs/{job.id}/attempts/{attempt['id']}/")
    page.get_by_role("link", name="Open in Flower").click()
    expect(page.locator("body")).to_contain_text(attempt["id"])
    page.goto("/flower/")
    for node in ("a", "b"):
        expect(page.locator("#workers-table")).to_contain_text(f"{node}@")
    page.goto("/flower/tasks")
    expect(page.locator("#tasks-table tbody a").first).to_be_visible()

    def lists_both_queues() -> bool:  # A busy worker may miss Flower's one-second roll call.
        page.goto("/flower/broker")
        return all(f"node.{node}" in page.content() for node in ("a", "b"))

    wait_until(lists_both_queues, "Flower to list every node's queue")
    page.goto("/api/docs/")
    expect(page.get_by_text("/api/jobs/").first).to_be_visible()
