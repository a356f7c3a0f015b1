"""Revisions: seeing them, comparing them, and submitting another."""

import re
import shlex
from pathlib import Path

import pytest
from lab import chart, check_accessibility, click, download, keep, texts
from playwright.sync_api import expect

SCRIPT = """import json, os, sys
p = json.load(open(os.environ["SWEEPR_PARAMS"]))
gain = 0.5
with open(os.environ["SWEEPR_METRICS"], "a") as out:
    for step in (1, 2):
        print(json.dumps({"step": step, "val_acc": gain + p["lr"] * (step + p["seed"] ** 2 / 10)}), file=out)
picture = f'<svg xmlns="http://www.w3.org/2000/svg" width="{int(p["lr"] * 1000)}" height="40"><circle r="30"/></svg>'
open(os.environ["SWEEPR_OUT"] + "/samples.svg", "w").write(picture)
"""
SWEEP = """name: study
command: [python3, train.py, "${args}"]
seeds: 3
params: {depth: 3}
grid: {lr: [0.1, 0.2]}
tables: {main: {rows: [lr], metrics: [val_acc]}}
"""
TOY = """name: toy
task: ood-train
params: {split: jump, arch: gru, dim: 8, layers: 1, epochs: 2, train_examples: 20, test_examples: 5}
"""
SWEEPS = Path(__file__).parents[2] / "sweeps"


@pytest.fixture(scope="module")
def revised(shared_lab):
    lab = shared_lab
    lab.write({"train.py": SCRIPT, "study.yaml": SWEEP, "unused.py": "a = 1\n"})
    lab.run("run", "study.yaml")
    lab.write({"train.py": SCRIPT.replace("0.5", "0.25")})
    lab.run("run", "study.yaml")
    lab.write({"unused.py": "a = 2\n", "study.yaml": SWEEP + "# a remark\n"})
    lab.run("run", "study.yaml")
    lab.write({"train.py": SCRIPT.replace("0.5", "0.25") + "print('done')\n"})
    lab.run("run", "study.yaml", "--keep-results", "only a print", "--set", "depth=3")
    lab.serve()
    return lab


def test_the_file_and_its_revisions_say_where_results_came_from(revised):
    page = revised.open("/sweeps/study")
    click(page, "File")
    expect(page.locator("#source")).to_contain_text("# a remark")
    expect(page.locator("#carried-over")).to_contain_text("6 jobs kept across a change of code: only a print")
    expect(page.locator("#revision-2")).to_contain_text("Changed: train.py; 6 new jobs")
    keep(page, "file")
    click(page, "Revision 3")
    expect(page.locator("#carried-over")).to_contain_text("6 jobs carried over: no file that was read has changed")
    click(page, "Revision 1")
    expect(page.locator("#carried-over")).to_contain_text("None")
    assert download(page, "Download") == ("study.yaml", SWEEP.encode())
    click(page, "Leaderboard")
    expect(page.locator(".best")).to_contain_text("0.9333")


def test_settings_and_jobs_are_compared(revised):
    page = revised.open("/sweeps/study/leaderboard")
    page.get_by_label("Pick lr=0.1").check()
    page.get_by_label("Pick lr=0.2").check()
    expect(page.get_by_text("2 picked")).to_be_visible()
    click(page, "compare")
    rows = {cells[0]: cells[1:] for cells in texts(page, "#differences tbody tr")}
    means = revised.sql("SELECT mean, sd FROM summary ORDER BY mean DESC")
    assert rows["lr"] == ["0.2", "0.1"] and "depth" not in rows
    assert [cell.split("\n")[0] for cell in rows["val_acc"]] == [f"{mean:.4f} ± {sd:.4f}" for mean, sd in means]
    # By scipy.stats.ttest_1samp([0.2, 0.21, 0.24], 0).
    assert rows["val_acc"][1].endswith("-0.217, p = 0.0031")
    expect(page.locator("#code")).to_contain_text("The same files")
    assert [one["name"] for one in chart(page, "curve-0")["series"] if one["type"] == "line"] == ["lr=0.2", "lr=0.1"]
    page.wait_for_function(
        "[...document.querySelectorAll('main img')].map(one => one.naturalWidth).join() === '200,100'"
    )

    click(page, "Jobs")
    click(page, "clear")
    for seed in (0, 2):
        page.get_by_label(f"Pick lr=0.1 seed={seed}").check()
    expect(page.get_by_text("2 picked")).to_be_visible()
    click(page, "compare")
    expect(page.locator("#differences thead th")).to_have_text(["seed=0", "seed=2"])


def test_revisions_are_compared_with_the_code_that_ran(revised):
    page = revised.open("/sweeps/study/file")
    page.get_by_label("Compare revision 3").uncheck()
    page.get_by_label("Compare revision 1").check()
    click(page, "Compare the ticked", "button")
    expect(page.locator("#differences thead th")).to_have_text(["revision 1 lr=0.2", "revision 4 lr=0.2"])
    expect(page.locator("#differences")).to_contain_text("-0.25")
    expect(page.locator("#code .removed")).to_have_text(["-gain = 0.5"])
    expect(page.locator("#code .added")).to_have_text(["+gain = 0.25"])
    expect(page.get_by_role("row", name="# a remark")).to_be_visible()
    keep(page, "compare")
    check_accessibility(page)


def test_an_edit_of_a_command_is_previewed_and_handed_to_the_terminal(revised):
    page = revised.open("/sweeps/study/file")
    click(page, "Edit and submit again")
    edited = SWEEP.replace("0.1, 0.2", "0.2, 0.3")
    page.get_by_label("Sweep file").fill(edited)
    click(page, "Submit", "button")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was submitted")
    expect(page.locator("#preview")).to_contain_text("6 jobs, 3 already done, 3 to run")
    assert revised.sql("SELECT count(*) FROM revisions") == [(4,)]
    keep(page, "edit")
    check_accessibility(page)

    name, content = download(page, "Download the edited file")
    revised.write({name: content.decode()})
    program, *arguments = shlex.split(page.locator("#by-hand pre").inner_text())
    assert (program, arguments) == ("sweepr", ["submit", "study.yaml", "--set", "depth=3"])
    assert "3 already done" in revised.attempt("plan", *arguments[1:]).stderr


def test_a_name_in_use_is_replaced_only_after_a_preview_and_only_once(lab):
    lab.serve()
    page = lab.open("/submit")
    editor = page.get_by_label("Sweep file")
    editor.fill(TOY + "seeds: 30")
    page.get_by_role("button", name="Submit").dblclick()
    expect(page.get_by_text("30 queued")).to_be_visible()

    click(page, "Submit")
    editor.fill(TOY + "seeds: 4")
    click(page, "Submit", "button")
    expect(page.get_by_text("It replaces revision 1 of toy")).to_contain_text("cancels 26 unfinished jobs")
    assert lab.sql("SELECT count(*) FROM revisions") == [(1,)]
    fields = page.locator("main form").evaluate("form => Object.fromEntries(new FormData(form))")
    page.get_by_role("button", name="Submit").dblclick()
    expect(page.get_by_text("4 queued")).to_be_visible()
    assert page.request.post(f"{lab.origin}/submit", form={**fields, "start": "yes"}).url.endswith("/sweeps/toy")
    assert lab.sql("SELECT count(*) FROM revisions") == [(2,)]


def test_back_keeps_the_text_and_an_error_shows_its_line(lab):
    lab.serve()
    page = lab.open("/submit")
    editor = page.get_by_label("Sweep file")
    faulty = TOY + "# filler\n" * 31 + "seds: 1\n"
    editor.fill(faulty)
    click(page, "Preview", "button")
    expect(page.get_by_role("alert")).to_contain_text("sweep.yaml:35: unknown key")
    expect(page.locator("#faulty-line")).to_have_text("35 │ seds: 1")
    expect(page.locator("#gutter")).to_contain_text("▶ 35")
    keep(page, "faulty")
    editor.fill(TOY)
    click(page, "Preview", "button")
    expect(page.locator("#preview")).to_contain_text("1 job")
    page.reload()
    expect(page.locator("#preview")).to_contain_text("1 job")
    page.go_back()
    page.go_back()
    expect(page).to_have_url(re.compile("/submit$"))
    expect(editor).to_have_value(faulty)


def test_a_data_set_that_has_to_be_fetched_is_named(lab):
    lab.serve()
    page = lab.open("/submit")
    page.get_by_label("Sweep file").fill(TOY.replace("jump", "mcd1"))
    click(page, "Submit", "button")
    expect(page.get_by_text("sweepr data fetch scan-mcd").last).to_be_visible()
    assert lab.sql("SELECT count(*) FROM revisions") == [(0,)]


@pytest.mark.parametrize("path", sorted((SWEEPS / "paper").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_papers_sweeps_can_be_pasted(lab, path):
    lab.serve()
    page = lab.open("/submit")
    page.get_by_label("Sweep file").fill(path.read_text())
    click(page, "Preview", "button")
    expect(page.locator("#preview")).to_contain_text("to run")
    expect(page.locator("[role=alert], #by-hand")).to_have_count(0)
    if path.stem == "ood-scan":
        page.get_by_label("--only").fill("split=jump seed=42")
        click(page, "Submit", "button")
        expect(page.get_by_text("no worker is connected")).to_be_visible()
        click(page, "Tables")
        expect(page.get_by_text("†").first).to_be_visible()


def test_a_link_to_a_cell_stays_with_it_when_the_rows_move(lab):
    lab.write({"train.py": SCRIPT, "study.yaml": SWEEP})
    lab.run("run", "study.yaml")
    lab.serve()
    page = lab.open("/sweeps/study/tables")
    page.locator(".paper tbody a").first.click()
    expect(page.get_by_role("heading", name="main: 0.1, val_acc")).to_be_visible()
    lab.write({"study.yaml": SWEEP.replace("rows: [lr]", "rows: [{by: lr, order: [0.2]}]")})
    lab.run("submit", "study.yaml")
    page.reload()
    expect(page.get_by_text("revision 2")).to_be_visible()
    expect(page.get_by_role("heading", name="main: 0.1, val_acc")).to_be_visible()
    assert [cells[3][:6] for cells in texts(page, "#list tbody tr")] == ["lr=0.1"] * 3
