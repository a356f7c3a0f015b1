"""A sweep under way: its failures, its estimate, its jobs and its workers."""

import json
import re
import uuid

from lab import TOKEN, check_accessibility, click, download, keep, texts
from playwright.sync_api import expect

WAIT = 'wait_for() { until [ -e "$NOTES/$1" ]; do sleep 0.05; done; }\n'


def submit(lab, script, keys="seeds: 1", name="sweep", arguments='"${seed}"'):
    lab.write({"job.sh": WAIT + script, f"{name}.yaml": f"command: [sh, job.sh, {arguments}]\n{keys}\n"})
    lab.run("submit", f"{name}.yaml")


def status(lab):
    return json.loads(lab.run("status", "--format", "json"))[0]


FAILS = r"""
import sys, traceback
from tqdm import tqdm
kind = sys.argv[1]
if kind == "tqdm":
    for _ in tqdm(range(3)):
        raise KeyError("in a bar")
try:
    raise RuntimeError(f"with {kind}")
except RuntimeError:
    text = traceback.format_exc()
footers = {
    "hydra": "\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.",
    "cuda": "For debugging consider passing CUDA_LAUNCH_BLOCKING=1\nCompile with `TORCH_USE_CUDA_DSA` to enable them.",
}
if kind == "colour":
    text = text.replace("RuntimeError:", "\x1b[1;35mRuntimeError\x1b[0m:")
sys.exit(text + footers.get(kind, ""))
"""


def test_a_failures_cause_is_its_exception_here_and_in_status_and_sql(lab):
    lab.write(
        {
            "fails.py": FAILS,
            "sweep.yaml": 'command: [python3, fails.py, "${kind}"]\ngrid: {kind: [tqdm, hydra, cuda, colour]}',
        }
    )
    lab.attempt("run", "sweep.yaml")
    lab.serve()
    causes = ["KeyError: 'in a bar'"] + [f"RuntimeError: with {kind}" for kind in ("colour", "cuda", "hydra")]
    expected = [f"exit status 1: {cause}" for cause in causes]
    page = lab.open("/sweeps/sweep")
    assert sorted(page.locator("h3").all_inner_texts()) == [f"✕ 1 {cause}" for cause in expected]
    assert sorted(error.split("\n")[0] for (error,) in lab.sql("SELECT error FROM jobs")) == expected
    assert all(cause in lab.run("status", "sweep") for cause in expected)


def test_a_cause_names_all_its_files_and_leads_to_its_own_jobs(lab):
    lab.serve()
    script = '[ $1 = x ] && { echo "ValueError: other"; exit 1; }; echo "FileNotFoundError: data/mcd$1.json"; exit 1'
    submit(lab, script, "seeds: 3\ngrid: {part: [1, 2, x]}", arguments='"${part}", "${seed}"')
    lab.worker()
    page = lab.open("/sweeps/sweep")
    expect(page.get_by_text("9 failed")).to_be_visible()
    expect(page.locator("#digest")).to_contain_text(re.compile(r"mcd1\.json\s*or .*mcd2\.json"))
    keep(page, "causes")
    click(page, "and 1 more")
    assert ["FileNotFoundError" in cells[3] for cells in texts(page, "#list tbody tr")] == [True] * 6


def test_values_with_spaces_stay_whole_in_the_grid_and_its_links(lab):
    lab.serve()
    submit(
        lab, "", "seeds: 60\ngrid: {split: [in domain, out of domain], task: [a b, 'c, \"d\"']}", arguments='"${args}"'
    )
    page = lab.open("/sweeps/sweep")
    assert texts(page, ".grid tr") == [
        ["split", "in domain", "out of domain"],
        ["task=a b", "○ 0/60", "○ 0/60"],
        ['task=c, "d"', "○ 0/60", "○ 0/60"],
    ]
    page.locator(".grid a").last.click()
    expect(page.locator(".pager")).to_have_text("60 jobs")
    expect(page.locator("#list tbody tr").first).to_contain_text('split=out of domain task=c, "d"')


def test_a_cancelled_attempt_times_nothing(lab):
    lab.serve()
    submit(lab, "wait_for go$1", "seeds: 3")
    lab.worker(cpus=1)
    page = lab.open("/sweeps/sweep")
    expect(page.get_by_text("1 running")).to_be_visible()
    click(page, "Cancel", "button")
    click(page, "Retry", "button")
    lab.tell_jobs("go0")
    expect(page.locator(".counts")).to_contain_text(re.compile("1 running.*1 succeeded", re.S))
    expect(page.locator(".counts")).not_to_contain_text("left")
    lab.tell_jobs("go1")
    expect(page.locator(".counts")).to_contain_text(re.compile("2 succeeded.*left", re.S))


def test_reports_that_piled_up_during_a_restart_time_nothing(lab):
    lab.serve()
    report = 'report() { echo "{\\"_progress\\": $1}" >> $SWEEPR_METRICS; }\n'
    submit(lab, report + "wait_for down; report 0.1; sleep 1; report 0.6; touch $NOTES/piled; wait_for never")
    lab.worker()
    page = lab.open("/sweeps/sweep")
    expect(page.get_by_text("1 running")).to_be_visible()
    lab.server.kill()
    lab.tell_jobs("down")
    while not (lab.notes / "piled").exists():
        page.wait_for_timeout(50)
    expect(page.locator("#connection")).to_contain_text("sweepr serve")
    lab.serve(address=lab.origin.removeprefix("http://"))
    expect(page.locator("progress")).to_have_attribute("value", "0.60")
    expect(page.locator(".counts")).not_to_contain_text("left")


def test_a_sweep_that_cannot_end_has_no_estimate_and_says_why(lab):
    lab.serve()
    keys = "seeds: 2\ncases: [{size: small}, {size: huge, resources: {cpus: 64}}]"
    submit(lab, "wait_for go$2", keys, arguments='"${size}", "${seed}"')
    lab.tell_jobs("go0")
    lab.worker()
    page = lab.open("/sweeps/sweep")
    expect(page.locator(".counts")).to_contain_text(re.compile("1 running.*1 succeeded", re.S))
    expect(page.get_by_text("Some jobs cannot start: no worker fits")).to_be_visible()
    assert status(lab)["seconds_left"] is None


def test_a_shared_job_is_cancelled_in_the_sweep_that_the_user_came_from(lab):
    lab.serve()
    for name in ("older", "newer"):
        submit(lab, "wait_for never", name=name)
    page = lab.open("/sweeps/older")
    page.locator(".grid a").click()
    click(page, "Cancel", "button")
    assert "It will go on for newer" in lab.question
    expect(page.get_by_text("newer needs this job too")).to_be_visible()
    assert lab.sql("SELECT sweep, state FROM jobs ORDER BY 1") == [("newer", "queued"), ("older", "cancelled")]
    lab.run("cancel", "newer")
    click(page, "Retry", "button")
    assert lab.sql("SELECT sweep, state FROM jobs ORDER BY 1") == [("newer", "cancelled"), ("older", "queued")]
    page.goto(page.url.split("?")[0])
    expect(page.locator("main button")).to_have_text(["Retry in newer", "Cancel in older"])


def test_a_job_has_only_buttons_that_work(lab):
    lab.serve()
    submit(lab, "", "seeds: [7]")
    [(old,)] = lab.sql("SELECT job FROM jobs")
    lab.write({"sweep.yaml": 'command: [sh, job.sh, "${seed}"]\nseeds: 2'})
    lab.run("submit", "sweep.yaml", "--only", "seed=0")
    [(left_out,)] = lab.sql("SELECT job FROM jobs WHERE seed = 1")
    page = lab.open()
    for job, words in [(old, "does not hold this job"), (left_out, "left for later")]:
        lab.visit(page, f"/jobs/{job}?sweep=sweep")
        expect(page.get_by_text(words)).to_be_visible()
        expect(page.locator("main button")).to_have_count(0)


BARS = """
import os, sys, time
from tqdm import tqdm
print("the first line", flush=True)
for _ in tqdm(range(3), desc="outer", mininterval=0, ncols=200):
    for _ in tqdm(range(900), desc="inner", mininterval=0, miniters=1, ncols=200, leave=False):
        pass
for line in range(100):
    print("line", line, flush=True)
while not os.path.exists(os.environ["NOTES"] + "/more"):
    time.sleep(0.05)
for line in range(30000):
    print("further line", line)
"""


def test_a_log_shows_each_bar_once_and_holds_its_place(lab):
    lab.serve()
    lab.write({"bars.py": BARS})
    submit(lab, "python3 bars.py")
    lab.worker()
    page = lab.open("/sweeps/sweep")
    page.locator(".grid a").click()
    log = page.get_by_label("Log", exact=True)
    expect(log).to_contain_text("line 99")
    text = log.inner_text()
    lines = [line for line in text.split("\n") if line.strip()]
    assert (
        lines[0] == "the first line"
        and lines[1].startswith("outer: 100%")
        and lines[2:] == [f"line {n}" for n in range(100)]
    )
    assert lab.run("logs", "sweep") == text
    assert lab.run("logs", "sweep", "--raw").count("inner") > 2700

    log.evaluate("box => box.scrollTo(0, 300)")
    lab.tell_jobs("more")
    expect(page.locator("#heading")).to_contain_text("succeeded")
    expect(page.get_by_text("paused until")).to_be_visible()
    assert (log.evaluate("box => box.scrollTop"), log.inner_text()) == (300, text)
    log.evaluate("box => box.scrollTo(0, box.scrollHeight)")
    expect(log).to_contain_text("further line 29999")


def test_every_artifact_is_in_a_tree_under_its_name(lab):
    lab.serve()
    submit(lab, "cd $SWEEPR_OUT; mkdir -p a/b; for n in $(seq 1254); do echo $n > a/b/$n.txt; done; echo x > 结果.csv")
    lab.worker()
    page = lab.open("/sweeps/sweep")
    page.locator(".grid a.succeeded").click()
    assert download(page, "结果.csv") == ("结果.csv", b"x\n")
    click(page, "a/")
    click(page, "b/")
    names = set()
    for _ in range(3):
        names.update(page.locator("#artifacts td a").all_inner_texts())
        if page.get_by_role("link", name="Next").count():
            click(page, "Next")
    assert names == {"a/", "b/", "结果.csv", *(f"{n}.txt" for n in range(1, 1255))}
    assert download(page, "999.txt") == ("999.txt", b"999\n")


def test_the_log_and_long_parameters_are_in_reach_on_a_phone(lab):
    lab.serve()
    script = "echo started; for m in a b c d e f g h; do for s in 1 2; do "
    script += 'echo "{\\"step\\": $s, \\"$m\\": $s}"; done; done >> $SWEEPR_METRICS'
    submit(
        lab, script, "params: {model.encoder.attention.relative_position_max_distance: 12345}", arguments='"${args}"'
    )
    lab.worker()
    for width in (360, 1360):
        page = lab.open("/sweeps/sweep", viewport={"width": width, "height": 700})
        page.locator(".grid a.succeeded").click()
        expect(page.locator(".figure svg")).to_have_count(8)
        expect(page.get_by_label("Log", exact=True)).to_be_in_viewport()
        value = page.get_by_role("cell", name="12345").bounding_box()
        assert value["x"] + value["width"] <= width and value["y"] < 1400
        keep(page, f"job-{width}")


def test_live_updates_keep_scrolling_picks_and_typing(lab):
    lab.serve()
    script = '[ $1 -lt 30 ] || wait_for go; echo "{\\"val_acc\\": 0.$(($1 + 10))}" >> $SWEEPR_METRICS'
    submit(lab, script, f"seeds: 1\ngrid: {{x: {list(range(40))}}}", arguments='"${x}"')
    lab.worker()
    page = lab.open("/sweeps/sweep/leaderboard")
    expect(page.locator(".best h2")).to_have_text("x=29")
    page.get_by_label("Pick x=5", exact=True).check()
    expect(page.get_by_text("1 picked")).to_be_attached()
    page.get_by_text("Metrics", exact=True).evaluate("summary => summary.click()")
    page.get_by_label("Filter").press_sequentially("x<3")
    page.evaluate("scrollTo(0, 200)")
    lab.tell_jobs("go")
    expect(page.locator(".best h2")).to_have_text("x=39")
    expect(page.get_by_label("Filter")).to_be_focused()
    expect(page.get_by_label("Filter")).to_have_value("x<3")
    expect(page.locator("#menu-column")).to_have_attribute("open", "")
    assert page.locator("[name=pick]:checked").evaluate_all("all => all.map(one => one.ariaLabel)") == ["Pick x=5"]
    # The browser keeps the rows in place when the button above them goes.
    assert 190 <= page.evaluate("scrollY") <= 200


def test_a_page_that_is_open_when_run_ends_shows_the_final_state(lab):
    script = WAIT + 'wait_for go; echo "{\\"val_acc\\": 0.$1}" >> $SWEEPR_METRICS'
    lab.write({"job.sh": script, "sweep.yaml": 'command: [sh, job.sh, "${x}"]\ngrid: {x: [1, 2]}'})
    run = lab.start("run", "sweep.yaml", "--cpus", "2", "--listen", "127.0.0.1:0")
    lab.read_link(run)
    page = lab.open("/sweeps/sweep/leaderboard")
    expect(page.get_by_text("2 running")).to_be_visible()
    page.wait_for_timeout(1000)
    lab.tell_jobs("go")
    expect(page.locator("#connection")).to_contain_text("this is the final state. To open it again, run `sweepr serve`")
    expect(page.locator(".counts")).to_have_text("✓ 2 succeeded")
    expect(page.locator(".best h2")).to_have_text("x=2")
    assert run.wait() == 0


def test_workers_on_one_host_are_told_apart_and_one_that_is_killed_leaves_a_trace(lab):
    lab.serve("--lease", "4s")
    submit(lab, "wait_for never", "seeds: 2")
    workers = [lab.worker(cpus=1) for _ in range(2)]
    page = lab.open("/workers")
    expect(page.get_by_text("1 of 1 CPUs in use")).to_have_count(2)
    titles = set(page.locator("#workers h2").all_inner_texts())
    assert len(titles) == 2
    workers[0].kill()
    expect(page.locator("#former")).to_contain_text("fell silent and lost 1")
    assert texts(page, "#former tbody tr")[0][0] in titles
    keep(page, "workers")
    check_accessibility(page)


def test_a_gpus_card_shows_its_load(lab):
    lab.serve("--lease", "10m")
    page = lab.open("/workers")
    capacity = {"cpus": 8, "gpus": [{"id": "0", "model": "A100 <b>", "thousandths": 1000}]}
    load = {"id": "0", "busy_percent": 83, "used_bytes": 12 << 30, "total_bytes": 80 << 30}
    worker = {"id": str(uuid.uuid4()), "host": "node1", "capacity": capacity}
    request = {"worker": worker, "sequence": 1, "held": [], "free": capacity, "gpu_loads": [load]}
    answer = page.request.post(
        f"{lab.origin}/api/v1/leases", data=request, headers={"Authorization": f"Bearer {TOKEN}"}
    )
    assert answer.ok, answer.text()
    expect(page.get_by_text("GPU 0 A100 <b>")).to_contain_text("0% assigned, 83% busy, 12.0 of 80.0 GiB")
    keep(page, "gpu")


def test_a_retry_that_fails_again_unseen_is_not_missed(lab):
    lab.serve()
    submit(lab, 'echo x >> $NOTES/tries; echo "{\\"tries\\": $(wc -l < $NOTES/tries)}" >> $SWEEPR_METRICS; exit 1')
    lab.worker()
    lab.wait_for("SELECT state = 'failed' FROM jobs")
    page = lab.open("/sweeps/sweep/jobs")
    expect(page.locator("td.number span")).to_have_text("1")
    page.goto("about:blank")
    lab.run("retry", "sweep")
    lab.wait_for("SELECT state = 'failed' AND attempts = 2 FROM jobs")
    lab.visit(page, "/sweeps/sweep/jobs")
    expect(page.locator("td.number span")).to_have_text("2")
