"""Explore and Curves against SQL, and the way from each view to the paper."""

import json
import os
import re
import subprocess
from itertools import accumulate, groupby

import pytest
import sample_sweeps
from lab import chart, click, download, drag, keep, on_screen, series, set_filter, settle, texts
from playwright.sync_api import expect
from pytest import approx

ONE_SETTING = "params ->> 'lr' = 0.01 AND params ->> 'layers' = 24 AND params ->> 'dropout' = 0"
ITS_CURVES = "/sweeps/grid/curves?metric=loss&q=lr%3D0.01+layers%3D24+dropout%3D0"


@pytest.fixture(scope="module")
def all_three(shared_lab):
    return sample_sweeps.run(shared_lab, "grid", "random", "search")


def lines(page, host="curve-0"):
    return {one["name"]: one["data"] for one in chart(page, host)["series"] if one["type"] == "line"}


def flat(rows):
    return [number for row in rows for number in row]


def test_known_weights_come_out_in_their_order(all_three):
    page = all_three.open("/sweeps/random/explore")
    shares = texts(page, "#importance tr")
    assert [cells[0] for cells in shares] == ["rate", "a", "b", "kind", "idle"]
    # The variances are 64/12, 16/12, 4/12 and 0.09.
    assert [float(cells[2][:-1]) for cells in shares] == approx([75.2, 18.8, 4.7, 1.3, 0], abs=6)
    expect(page.locator("#importance")).to_contain_text("boosted trees that were fitted to the means of 150 settings")
    expect(page.locator("#importance .notice")).to_have_count(0)
    keep(page, "explore")
    set_filter(page, "idle<0.1")
    expect(page.locator("#importance .notice")).to_contain_text("Few trials")


def test_every_point_line_and_cell_is_sqls(all_three):
    page = all_three.open("/sweeps/random/explore")
    names = ["idle", "b", "rate", "kind", "a"]
    expected = all_three.sql("""SELECT params ->> 'idle', params ->> 'b', params ->> 'rate', params ->> 'kind' = 'y',
        params ->> 'a', mean FROM summary WHERE sweep = 'random' ORDER BY mean""")
    for index, name in enumerate(names):
        host = f"scatter-{index}"
        assert chart(page, host)["xAxis"][0]["type"] == ("log" if name == "rate" else "value")
        points = sorted((point["value"] for point in series(page, host, "settings")), key=lambda value: value[1])
        assert [y for _, y in points] == [row[-1] for row in expected]
        assert [x for x, _ in points] == approx([row[index] for row in expected], abs=0.2 if name == "kind" else 0)
    assert flat(line["value"] for line in series(page, "parallel", "settings")) == approx(flat(expected))

    all_three.visit(page, "/sweeps/grid/explore?across=lr&up=layers")
    expected = all_three.sql("""SELECT avg(mean) FROM summary WHERE sweep = 'grid' AND metric = 'val_acc'
        GROUP BY params ->> 'layers', params ->> 'lr' ORDER BY params ->> 'layers' DESC, params ->> 'lr'""")
    cells = [float(text) for cells in texts(page, ".heat tbody tr") for text in cells[1:]]
    assert cells == approx(flat(expected), abs=5.1e-4)
    bars = chart(page, "scatter-0")["series"][0]["data"]
    expected = all_three.sql("SELECT mean - sd, mean + sd FROM summary WHERE sweep = 'grid' AND metric = 'val_acc'")
    assert flat(sorted((low, high) for (_, low), (_, high) in bars)) == approx(flat(sorted(expected)))


def test_a_selection_in_one_view_holds_in_the_others(all_three):
    page = all_three.open("/sweeps/random/explore")
    drag(page, on_screen(page, "scatter-2", [1e-3, 13]), on_screen(page, "scatter-2", [0.05, 8]))
    expect(page.get_by_label("Filter")).to_have_value(re.compile(r"^rate>=\S+ rate<=\S+ reward>=\S+ reward<=\S+$"))
    bounds = [float(text) for text in re.findall(r"=(\S+)", page.get_by_label("Filter").input_value())]
    assert bounds == approx([1e-3, 0.05, 8, 13], rel=0.1)

    page.locator("#parallel").scroll_into_view_if_needed()
    box = page.locator("#parallel").bounding_box()
    drag(page, (box["x"] + 50, box["y"] + 50), (box["x"] + 50, box["y"] + 200))
    expect(page.get_by_label("Filter")).to_have_value(re.compile(r"reward<=\S+ idle>=0\.[34]\d* idle<="))
    terms = page.get_by_label("Filter").input_value().replace("reward", "mean").split()
    conditions = " AND ".join(re.sub("^(rate|idle)", r"params ->> '\1'", term) for term in terms)
    [(count,)] = all_three.sql(f"SELECT count(*) FROM summary WHERE sweep = 'random' AND {conditions}")
    assert 0 < count < 50
    expect(page.locator("#selected")).to_contain_text(f"{count} of 150 settings")
    assert len(series(page, "parallel", "settings")) == count
    keep(page, "brushed")

    point = series(page, "scatter-4", "settings")[-1]
    page.mouse.move(*on_screen(page, "scatter-4", point["value"]))
    expect(page.locator("#tip")).to_contain_text("reward")
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_text("1 picked")).to_be_visible()
    click(page, "Leaderboard")
    expect(page.locator("tr.setting")).to_have_count(count)
    expect(page.locator(f"#setting-{point['key']} input")).to_be_checked()

    all_three.visit(page, "/sweeps/grid/explore?across=lr&up=layers")
    page.locator(".heat a").first.click()
    expect(page.get_by_label("Filter")).to_have_value("lr=0.0001 layers=24")
    expect(page.locator("#selected")).to_contain_text("5 of 60")


def test_a_search_shows_its_best_so_far_its_pruned_trials_and_its_winner(all_three):
    page = all_three.open("/sweeps/search/explore")
    [status] = [one for one in json.loads(all_three.run("status", "--format", "json")) if one["name"] == "search"]
    pruned = 0
    for index, search in enumerate(status["progress"]["searches"]):
        card = page.locator(f"#search-card-{index}")
        expect(card.get_by_role("heading")).to_have_text(f"Search {search['label']}")
        expect(card.locator(".winner")).to_contain_text("Winner")
        trials = all_three.sql(f"""SELECT trial, value, state FROM trials
            WHERE 'method=' || (params ->> 'method') = '{search["label"]}' ORDER BY trial""")
        points = series(page, f"search-{index}", "trials")
        drawn = [(*point["value"], "pruned" in point["tip"]) for point in points]
        assert drawn == [(trial, value, state == "pruned") for trial, value, state in trials]
        best = accumulate((value if state == "succeeded" else -1e9 for _, value, state in trials), max)
        assert [value or -1e9 for _, value in series(page, f"search-{index}", "best")] == list(best)
        assert [point["value"][1] for point in points if point["symbol"] == "diamond"] == [search["best"]]
        pruned += search["pruned"]
    assert pruned > 0
    keep(page, "search")
    click(page, "Leaderboard")
    expect(page.get_by_text("when pruned")).to_have_count(pruned)


def test_any_settings_and_seeds_are_drawn_with_sqls_means(all_three):
    page = all_three.open("/sweeps/grid/curves")
    page.get_by_text("Settings", exact=True).click()
    for layers in (12, 24):
        page.get_by_label(f"lr=0.0001 layers={layers} dropout=0.4").check()
        settle(page)
    expect(page.locator(".legend li")).to_have_text(["layers=12", "layers=24"])
    page.keyboard.press("Escape")
    page.get_by_text("Metrics", exact=True).click()
    page.get_by_label("test_acc", exact=True).check()
    expect(page.locator(".chart")).to_have_count(3)
    page.keyboard.press("Escape")
    where = "sweep = 'grid' AND params ->> 'lr' = 0.0001 AND params ->> 'dropout' = 0.4"
    for index, metric in enumerate(["val_acc", "test_acc", "loss"]):
        plot = json.loads(page.locator(f"#curve-{index}").get_attribute("data-plot"))
        for layers, line in zip((12, 24), plot["lines"], strict=True):
            expected = all_three.sql(f"""SELECT step, avg(value), stdev(value), count(*) FROM curves
                WHERE {where} AND params ->> 'layers' = {layers} AND metric = '{metric}' GROUP BY step""")
            assert flat(line["points"]) == approx(flat(expected))
            assert flat(lines(page, f"curve-{index}")[f"layers={layers}"]) == approx(flat(row[:2] for row in expected))

    step, mean, sd, _ = expected[2]
    page.mouse.move(*on_screen(page, "curve-2", [step, mean]))
    expect(page.locator("#tip div").first).to_have_text(f"{mean:.4g} ± {sd:.2g} at step 3: layers=24")
    keep(page, "curves")

    [(job,)] = all_three.sql(f"SELECT job FROM jobs WHERE {where} AND params ->> 'layers' = 12 AND seed = 4")
    page.goto(f"{page.url}&job={job}")
    expected = all_three.sql(f"SELECT step, value FROM curves WHERE job = '{job}' AND metric = 'val_acc'")
    assert flat(lines(page)["layers=12 seed=4"]) == flat(expected)


def test_many_curves_are_each_drawn_as_in_sql(all_three):
    page = all_three.open("/sweeps/grid/curves?top=200&seeds=true&metric=val_acc")
    drawn = []
    for points in lines(page).values():
        # Lines of one colour are one series, with a gap after each.
        pieces = groupby(points, key=lambda point: point[1] is not None)
        drawn += [flat(piece) for is_line, piece in pieces if is_line]
    rows = all_three.sql(
        "SELECT job, step, value FROM curves WHERE sweep = 'grid' AND metric = 'val_acc' ORDER BY 1, 2"
    )
    expected = [flat(row[1:] for row in own) for _, own in groupby(rows, key=lambda row: row[0])]
    assert len(lines(page)) < 20 < len(expected)
    assert sorted(drawn) == sorted(expected)


def test_curves_are_zoomed_smoothed_and_drawn_over_time(all_three):
    page = all_three.open("/sweeps/search/curves?top=1")
    [raw] = lines(page).values()
    page.get_by_label("Smoothing").fill("0.5")
    settle(page)
    weights = [[0.5 ** (last - index) for index in range(last + 1)] for last in range(6)]
    smoothed = [sum(w * y for w, (_, y) in zip(own, raw, strict=False)) / sum(own) for own in weights]
    assert [y for _, y in next(iter(lines(page).values()))] == approx(smoothed)

    drag(page, on_screen(page, "curve-0", [2.5, smoothed[2]]), on_screen(page, "curve-0", [4.5, smoothed[2]]))
    expect(page.get_by_role("link", name="Zoom out")).to_be_visible()
    page.reload()
    assert [chart(page, "curve-0")["xAxis"][0][end] for end in ("min", "max")] == approx([2.5, 4.5], abs=0.05)
    assert [y for _, y in next(iter(lines(page).values()))] == approx(smoothed[1:5])

    page.locator("#x").select_option("time")
    settle(page)
    times = [x for x, _ in next(iter(lines(page).values()))]
    [(longest,)] = all_three.sql("SELECT max(seconds) FROM jobs WHERE sweep = 'search'")
    assert len(times) == 6 and times == sorted(times) and 0 <= times[0] < times[-1] <= longest + 0.01


def test_a_diverged_seed_is_named_flattens_nothing_and_can_be_left_out(all_three):
    page = all_three.open(ITS_CURVES)
    expect(page.locator(".notice")).to_contain_text("seed=3 diverged in loss at step 7")
    name = "lr=0.01 layers=24 dropout=0"
    sound = all_three.sql(f"""SELECT step, avg(value) FROM curves
        WHERE sweep = 'grid' AND {ONE_SETTING} AND seed <> 3 AND metric = 'loss' GROUP BY step""")
    drawn = lines(page)
    assert flat(drawn[f"{name} (4 of 5 seeds)"]) == approx(flat(sound))
    assert drawn[f"{name} seed=3"][5][1] > 50 and drawn[f"{name} seed=3"][6] == [7, None]
    page.mouse.move(*on_screen(page, "curve-0", [6, 1]))
    expect(page.locator("#tip")).to_contain_text("1000000 at step 6")
    assert chart(page, "curve-0")["yAxis"][0]["max"] < 2
    keep(page, "diverged")

    page.get_by_label("Each seed").check()
    expect(page.locator(".legend li")).to_have_count(5)
    page.get_by_role("link", name="Leave it out").click()
    expect(page.locator(".legend li")).to_have_count(4)
    assert list(lines(page)) == [f"{name} seed={seed}" for seed in (0, 1, 2, 4)]
    click(page, "Leaderboard")
    expect(page.get_by_role("link", name="4 seeds")).to_be_visible()


def declare(lab, page, sweep, card):
    """Adds the view's YAML to the file. Returns its name, and the PDF of the page."""
    click(page, "YAML and PDF", within=card)
    expect(page.locator(".figure svg")).to_be_visible()
    yaml = page.locator("#yaml").inner_text()
    name = yaml.split("\n")[1].strip(" :")
    keep(page, f"declare-{name}")
    lab.write({"paper.yaml": sample_sweeps.FILES[f"{sweep}.yaml"] + yaml})
    _, pdf = download(page, "PDF")
    return name, pdf


def test_the_leaderboard_becomes_a_table_with_the_same_rows(all_three):
    page = all_three.open("/sweeps/grid/leaderboard?q=val_acc>0.92+seed!%3D1&at=best&column=val_acc&column=size")
    shown = [[float(cell.split(" ±")[0]) for cell in cells[2:7]] for cells in texts(page, "tr.setting")]
    assert 5 < len(shown) < 50
    name, pdf = declare(all_three, page, "grid", "#settings")
    cells = json.loads(all_three.run("table", "paper.yaml", name, "--format", "json"))
    assert [cell["mean"] for cell in cells] == approx(flat(row[3:] for row in shown), abs=5.1e-5)
    assert {cell["n"] for cell in cells} == {4}
    text = subprocess.run(
        [os.environ["PDFTOTEXT"], "-layout", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    assert re.findall(r"(0\.9\d\d) ±", text) == [f"{cell['mean']:.3f}" for cell in cells[::2]]


@pytest.mark.parametrize(
    ("sweep", "view", "card"),
    [
        ("random", "explore?q=a>0.2", "#scatter-card-2"),
        ("random", "explore?q=a>0.2", "#importance"),
        ("random", "explore", "#parallel-card"),
        ("grid", "explore?across=lr&up=layers&at=best", "#heat"),
        ("search", "explore", "#search-card-0"),
        ("grid", "curves?metric=loss&q=lr%3D0.01+dropout%3D0&smooth=0.5&from=2&to=8&log=true", "#curve-card-0"),
    ],
)
def test_each_plot_becomes_a_figure_with_the_same_numbers(all_three, sweep, view, card):
    page = all_three.open(f"/sweeps/{sweep}/{view}")
    shown = numbers_in(page, card)
    name, pdf = declare(all_three, page, sweep, card)
    all_three.run("figure", "paper.yaml", name, "-o", "paper.pdf")
    assert pdf.startswith(b"%PDF") and pdf == (all_three.folder / "paper.pdf").read_bytes()

    svg = all_three.run("figure", "paper.yaml", name)
    if name == "parallel":
        assert svg.count('stroke-opacity=".45"') == len(shown)
    elif name == "heatmap":
        assert sorted(map(float, re.findall(r'fill="#(?:fff|000)">([\d.]+)<', svg))) == sorted(shown)
    elif name == "best_so_far":
        points = sum(path.count("L") + 1 for path in re.findall(r'<path d="([^"]*L[^"]*)" fill="none" stroke="#', svg))
        assert points >= len(shown) and "method = " not in svg and "sgd" in svg
    else:
        drawn = [float(value) for value in re.findall(r": ([\d.e-]+)[^:<]*</title>", svg)]
        assert sorted(drawn) == approx(sorted(shown), rel=1e-3, abs=0.051 if name == "importance" else 0)


def numbers_in(page, card):
    if card == "#importance":
        return [float(cells[2][:-1]) for cells in texts(page, "#importance tr")]
    if card == "#heat":
        return [float(text) for cells in texts(page, ".heat tbody tr") for text in cells[1:]]
    if card == "#parallel-card":
        return series(page, "parallel", "settings")
    if card == "#search-card-0":
        return {value for _, value in series(page, "search-0", "best")} - {None}
    if card == "#curve-card-0":
        means = [line for name, line in lines(page).items() if "seed=" not in name]
        return [y for line in means for x, y in line if 2 <= x <= 8]
    settings = json.loads(page.locator("#settings").get_attribute("data-plot"))["settings"]
    return [setting["mean"] for setting in settings if setting["isSelected"]]


LABELLED = """
import json, os
p = json.load(open(os.environ["SWEEPR_PARAMS"]))
depth = p["model"]["depth"]
def log(**fields):
    print(json.dumps(fields), file=open(os.environ["SWEEPR_METRICS"], "a"))
for step in (1, 2, 3):
    log(step=step, loss=depth / step)
    log(step=step, split="val", loss=depth + abs(step - 2), acc=depth / 10 - abs(step - 2) / 100)
log(split="test", acc=depth / 20)
"""


def test_labelled_metrics_and_fields_of_mappings_are_declared_as_they_are_shown(lab):
    grid = (
        "grid: {model: [{kind: mlp, depth: 2}, {kind: mlp, depth: 4}, {kind: cnn, depth: 3}, {kind: cnn, depth: 1}]}\n"
    )
    sweep = 'name: labelled\ncommand: [python3, train.py, "${args}"]\n' + grid
    lab.write({"train.py": LABELLED, "labelled.yaml": sweep})
    lab.run("run", "labelled.yaml")
    lab.serve()
    page = lab.open("/sweeps/labelled/leaderboard?at=best&q=model.depth>1")
    names = ["acc[split=val]", "loss[split=val]", "acc[split=test]", "loss"]
    assert texts(page, ".board thead tr")[0][2:-1] == ["model.kind", "model.depth", *names]
    expected = [[depth / 10, depth, depth / 20, depth / 2] for depth in (4, 3, 2)]
    assert [[float(cell) for cell in cells[4:8]] for cells in texts(page, "tr.setting")] == expected
    click(page, "YAML and PDF")
    expect(page.locator(".notice")).to_have_count(0)
    lab.write({"paper.yaml": sweep + page.locator("#yaml").inner_text()})
    cells = json.loads(lab.run("table", "paper.yaml", "--format", "json"))
    assert [(cell["metric"], cell["mean"]) for cell in cells] == list(zip(names * 3, flat(expected), strict=True))

    for view in ("kind=curves", "kind=importance", "kind=scatter&axis=model.depth"):
        for metric in ("loss", "loss[split=val]"):
            lab.visit(page, f"/sweeps/labelled/declare?{view}&metric={metric}")
            expect(page.locator(".notice")).to_have_count(0)
            expect(page.locator(".figure svg")).to_contain_text(metric)
    assert page.locator(".figure title").all_text_contents()[-1].endswith("model.depth 4: 5")


def test_a_setting_with_one_diverged_seed_is_marked_in_every_plot(all_three):
    page = all_three.open("/sweeps/grid/explore?metric=loss&across=lr&up=layers")
    assert [cell.endswith("×") for cells in texts(page, ".heat tbody tr") for cell in cells[1:]].count(True) == 1
    [marked] = [point for point in series(page, "scatter-0", "settings") if point["symbol"] == "triangle"]
    assert "4 of 5, 1 diverged" in marked["tip"]
    expect(page.locator("#importance")).to_contain_text("Counted as the worst: 1 seed that diverged")
    # A level drag says nothing of the metric.
    drag(page, on_screen(page, "scatter-0", [5e-4, 0.2]), on_screen(page, "scatter-0", [2e-3, 0.2]))
    expect(page.locator("#selected")).to_contain_text("20 of 60")
    all_three.visit(page, ITS_CURVES.replace("metric=loss", "metric=val_acc"))
    expect(page.locator(".notice")).to_contain_text("seed=3 diverged in loss, and still counts in val_acc")


def test_quick_changes_add_up_and_a_mistyped_filter_loses_nothing(all_three):
    page = all_three.open("/sweeps/grid/leaderboard")
    held = []
    page.route("**/leaderboard?*", lambda route: held.append(route))
    page.get_by_label("Filter").fill("lr=1e-3")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="layers", exact=True).click()
    page.get_by_label("Filter").press_sequentially(" drop")
    expect(page).to_have_url(re.compile(r"q=lr%3D1e-3&sort=layers$"))
    typed = page.get_by_label("Filter").input_value()
    page.unroute("**/leaderboard?*")
    expect(page.locator("tr.setting")).to_have_count(20)
    expect(page.get_by_label("Filter")).to_have_value(typed)

    all_three.visit(page, "/sweeps/grid/explore?metric=loss&across=lr&up=layers")
    set_filter(page, "lrr<1")
    set_filter(page, "lr=1e-3,1e-2")
    expect(page.locator("#heat h2")).to_contain_text("loss")
    page.locator(".heat a").first.click()
    expect(page.get_by_label("Filter")).to_have_value("lr=0.001 layers=24")
