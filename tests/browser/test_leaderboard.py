"""The leaderboard and the list of jobs, against SQL."""

import csv
import io
import re

import pytest
import sample_sweeps
from lab import click, download, download_csv, set_filter, settle, texts
from playwright.sync_api import expect
from pytest import approx

SETTING = "params ->> 'lr' AS lr, params ->> 'layers' AS layers, params ->> 'dropout' AS dropout"
METRICS = ["val_acc", "test_acc", "loss", "size"]


@pytest.fixture(scope="module")
def grid(shared_lab):
    return sample_sweeps.run(shared_lab, "grid")


def shown(page):
    """The mean and the SD of each setting's metrics, on all pages and in their order."""
    rows = {}
    while True:
        assert texts(page, ".board thead tr")[0][2:-1] == ["lr", "layers", "dropout", *METRICS]
        for cells in texts(page, "tr.setting"):
            numbers = [[float(text) for text in cell.split("\n")[0].split(" ± ")] for cell in cells[5:9]]
            rows[tuple(float(cell) for cell in cells[2:5])] = dict(zip(METRICS, numbers, strict=True))
        if not page.get_by_role("link", name="Next").count():
            return rows
        click(page, "Next")


def test_every_number_is_sqls_and_the_best_comes_first(grid):
    page = grid.open("/sweeps/grid/leaderboard")
    expect(page.locator(".best")).to_contain_text("lr=0.001 layers=4 dropout=0")
    expect(page.locator(".board strong")).to_have_count(1)
    rows = shown(page)
    expected = grid.sql(f"SELECT {SETTING}, metric, mean, sd FROM summary")
    assert len(expected) == len(rows) * len(METRICS) == 240
    for *setting, metric, mean, sd in expected:
        assert rows[tuple(setting)][metric] == approx([mean, sd], abs=5.1e-5)
    assert list(rows) == grid.sql(f"SELECT {SETTING} FROM summary WHERE metric = 'val_acc' ORDER BY mean DESC")
    expect(page.get_by_text("4 of 5, 1 diverged")).to_be_visible()


def test_the_best_step_is_each_seeds_own(grid):
    page = grid.open("/sweeps/grid/leaderboard")
    page.get_by_label("Values at").select_option(label="the highest val_acc")
    expect(page.get_by_text("That makes val_acc itself optimistic")).to_be_visible()
    rows = shown(page)
    expected = grid.sql(f"""SELECT {SETTING}, metric, avg(value), stdev(value) FROM best_steps
        WHERE extreme = 'max' AND chosen_by = 'val_acc' GROUP BY params, metric""")
    assert len(expected) == 180
    for *setting, metric, mean, sd in expected:
        assert rows[tuple(setting)][metric] == approx([mean, sd], abs=5.1e-5)
    assert all(row["size"] == [1000 * layers, 0] for (_, layers, _), row in rows.items())


def test_a_row_opens_into_its_seeds_and_the_link_holds_that(grid):
    page = grid.open("/sweeps/grid/leaderboard?at=best")
    click(page, "5 seeds")
    expect(page.locator("tr.seed")).to_have_count(5)
    page.reload()
    expected = grid.sql("""SELECT seed, step, value FROM best_steps WHERE extreme = 'max' AND chosen_by = 'val_acc'
        AND metric = 'test_acc' AND params ->> 'lr' = 0.001 AND params ->> 'layers' = 4 AND params ->> 'dropout' = 0
        ORDER BY seed""")
    seeds = [(cells[1], cells[3]) for cells in texts(page, "tr.seed")]
    assert seeds == [(f"seed {seed} at step {step}", f"{value:.4f}") for seed, step, value in expected]
    click(page, "seed 2")
    expect(page.get_by_role("heading", level=1)).to_contain_text("seed=2")


def test_a_download_and_the_command_hold_what_is_shown(grid):
    page = grid.open("/sweeps/grid/leaderboard")
    click(page, "layers")
    set_filter(page, "lr<1e-2 val_acc>0.87")
    click(page, "layers")
    rows = shown(page)
    expected = grid.sql(
        f"SELECT {SETTING}, mean, sd FROM summary WHERE metric = 'val_acc' AND lr < 0.01 AND mean > 0.87"
    )
    assert 0 < len(expected) < 40
    assert [layers for _, layers, _ in rows] == sorted((row[1] for row in expected), reverse=True)

    name, content = download(page, "Download as CSV")
    columns = ["lr", "layers", "dropout", "val_acc", "val_acc_sd"]
    saved = [tuple(float(row[column]) for column in columns) for row in csv.DictReader(io.StringIO(content.decode()))]
    assert (name, [row[:3] for row in saved], sorted(saved)) == ("grid-leaderboard.csv", list(rows), sorted(expected))
    options = ["--sort", "layers", "--descending", "--format", "csv"]
    assert grid.run("leaderboard", "grid", "lr<1e-2 val_acc>0.87", *options) == content.decode()
    page.go_back()
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("layers")


def test_metrics_can_be_hidden_and_a_faulty_filter_says_what_is_wrong(grid):
    page = grid.open("/sweeps/grid/leaderboard")
    page.get_by_text("Metrics", exact=True).click()
    page.get_by_role("checkbox", name="test_acc").uncheck()
    expect(page.get_by_role("columnheader", name="test_acc")).to_have_count(0)
    assert "test_acc" not in download_csv(page)[0]
    for text, message in [("val_ac>0.9", "did you mean `val_acc`?"), ("lr<fast", "takes one number")]:
        set_filter(page, text)
        expect(page.get_by_role("alert")).to_contain_text(message)
    set_filter(page, "layers=2,5 seed!=0")
    expect(page.get_by_text("unknown layers `5`")).to_be_visible()
    expect(page.get_by_text("leaves 15 seeds out of the means of 15 settings")).to_be_visible()


def test_jobs_are_sorted_and_filtered_by_a_metric(grid):
    page = grid.open("/sweeps/grid/jobs?sort=val_acc")
    set_filter(page, "val_acc>0.93")
    expected = grid.sql("SELECT job, value FROM results WHERE metric = 'val_acc' AND value > 0.93 ORDER BY value DESC")
    assert 0 < len(expected) < 100
    assert [(cells[1], cells[4]) for cells in texts(page, "#list tbody tr")] == [
        (job, f"{value:.4f}") for job, value in expected
    ]
    listed = csv.DictReader(io.StringIO(grid.run("status", "grid", "--only", "val_acc>0.93", "--format", "csv")))
    assert {row["job"] for row in listed} == {job for job, _ in expected}


@pytest.mark.parametrize(
    ("text", "jobs"), [("lr=1e-3", 100), ("layers=2,4", 150), ("seed!=2", 240), ("epochs=10", 300)]
)
def test_numbers_match_by_value_on_every_page(grid, text, jobs):
    page = grid.open("/sweeps/grid/jobs")
    set_filter(page, text)
    expect(page.locator(".pager")).to_contain_text(f"{jobs} jobs")
    click(page, "Curves")
    expect(page.get_by_label("Filter")).to_have_value(text)
    expect(page.locator(".legend li")).to_have_count(8)
    assert len(grid.run("status", "grid", "--only", text, "--format", "csv").splitlines()) == 1 + jobs


def test_jobs_sort_by_number_and_a_filter_and_a_download_keep_that(grid):
    page = grid.open("/sweeps/grid/jobs")
    click(page, "Parameters")
    set_filter(page, "lr=1e-3 dropout=0 seed=1")
    labels = [cells[3] for cells in texts(page, "#list tbody tr")]
    assert [re.search(r"layers=(\d+)", label)[1] for label in labels] == ["2", "4", "12", "24"]
    click(page, "Parameters")
    assert [row["layers"] for row in download_csv(page)] == ["24", "12", "4", "2"]


def test_the_overview_has_a_grid_over_the_sweeps_own_axes(grid):
    page = grid.open("/sweeps/grid")
    expect(page.locator(".grid a.succeeded")).to_have_count(300)
    assert [cells[0] for cells in texts(page, ".grid thead tr")] == ["dropout", "seed"]
    expect(page.locator(".grid tbody th").nth(6)).to_have_text("lr=0.001 layers=12")


def test_the_keyboard_filters_picks_opens_and_compares(grid):
    page = grid.open("/sweeps/grid/leaderboard")

    def tab_to(name):
        focused = "() => document.activeElement.ariaLabel ?? document.activeElement.name ?? ''"
        for _ in range(80):
            page.keyboard.press("Tab")
            if name in (page.evaluate(focused), page.evaluate("document.activeElement.innerText")):
                return
        pytest.fail(f"Tab never reaches {name}")

    tab_to("q")
    page.keyboard.type("dropout=0 lr=1e-3\n")
    expect(page.locator("tr.setting")).to_have_count(4)
    for layers in (4, 2):
        tab_to(f"Pick lr=0.001 layers={layers} dropout=0")
        page.keyboard.press("Space")
        settle(page)
    tab_to("5 seeds")
    page.keyboard.press("Enter")
    expect(page.locator("tr.seed")).to_have_count(5)
    expect(page.locator("[aria-expanded=true]")).to_be_focused()
    tab_to("compare")
    page.keyboard.press("Enter")
    expect(page.locator("#differences thead th")).to_have_text(["layers=4", "layers=2"])


def test_a_link_to_what_is_not_there_says_what_is_true(grid):
    page = grid.open("/?page=4")
    expect(page.get_by_role("link", name="grid")).to_be_visible()
    [(job,)] = grid.sql("SELECT min(job) FROM jobs")
    grid.visit(page, "/sweeps/grid/tables")
    for path, status, words in [
        ("/sweeps/grid/jobs?page=99", 200, "201–300 of 300 jobs"),
        ("/sweeps/grid/tables?table=nonsense", 404, "Unknown table `nonsense`"),
        ("/sweeps/grid/jobs?cell=foo", 404, "No table of this sweep has such a cell"),
        ("/sweeps/grid/jobs?sort=nonsense", 200, "Unknown parameter or metric `nonsense`"),
        ("/sweeps/grid/leaderboard?stage=nonsense", 200, "Unknown stage `nonsense`"),
        ("/sweeps/grid/curves?metric=los", 200, "did you mean `loss`?"),
        (f"/jobs/{job}?attempt=9", 404, "no attempt 9; it has had 1 attempt"),
        ("/?page=x", 400, "`page` cannot be `x`"),
    ]:
        assert grid.visit(page, path).status == status, path
        expect(page.locator("main")).to_contain_text(words)


def test_a_page_that_waited_for_what_is_not_there_stops_waiting(grid):
    page = grid.open("/sweeps/grid/jobs")
    # Only a large sweep is slow enough to answer so. Editing the open page instead would race with its next update.
    main = "<main><p class=loading data-live></p></main>"
    waiting, parts = re.subn("<main.*</main>", main, page.content(), flags=re.S)
    assert parts == 1
    link = f"{grid.origin}/sweeps/grid/jobs?cell=foo"
    page.route(link, lambda route: route.fulfill(body=waiting, content_type="text/html"), times=1)
    assert page.goto(link, wait_until="commit").status == 200
    expect(page.locator("main")).to_contain_text("No table of this sweep has such a cell")
