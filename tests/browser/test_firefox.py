"""The main paths in Firefox, which FIREFOX names. Playwright can drive only a build of its own, so Marionette does."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import sample_sweeps
from marionette_driver import By, Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

# Whatever Firefox itself wants from outside goes to a closed port here.
PREFERENCES = {
    "marionette.port": 0,
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": 9,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": 9,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.dns.disabled": True,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
}


class Firefox(Marionette):
    def wait_for(self, condition):
        script = f"return !document.body.ariaBusy && !document.querySelector('.loading') && Boolean({condition})"
        Wait(self, timeout=60, ignored_exceptions=errors.JavascriptException).until(
            lambda _: self.execute_script(script), message=condition
        )

    def expect_count(self, selector, count):
        self.wait_for(f"document.querySelectorAll({selector!r}).length === {count}")

    def expect_text(self, selector, text):
        self.wait_for(f"document.querySelector({selector!r})?.innerText.includes({text!r})")

    def one(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def follow(self, text):
        self.find_element(By.LINK_TEXT, text).click()

    def drag_across(self, selector):
        target = self.one(selector)
        self.execute_script("arguments[0].scrollIntoView({block: 'center'})", [target])
        mouse = self.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(-60, -60, origin=target).pointer_down().pointer_move(0, 0, origin=target)
        mouse.pointer_move(90, 40, origin=target).pointer_up().perform()

    def keep(self, name):
        if folder := os.environ.get("SWEEPR_TEST_KEEP"):
            Path(folder, f"firefox-{name}.png").write_bytes(self.screenshot(format="binary"))


@pytest.fixture
def firefox(tmp_path):
    profile = tmp_path / "profile"
    profile.mkdir()
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    command = [os.environ["FIREFOX"], "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, env={**os.environ, "HOME": str(tmp_path)}) as process:
        try:
            port = profile / "MarionetteActivePort"
            Wait(None, timeout=120).until(lambda _: port.exists() and port.read_text())
            driver = Firefox("127.0.0.1", port=int(port.read_text()))
            driver.start_session()
            driver.set_window_rect(width=1360, height=1000)
            yield driver
        finally:
            process.kill()


def test_from_the_leaderboard_to_the_paper_and_a_new_submission(lab, firefox):
    lab.write({**sample_sweeps.FILES, "grid.yaml": sample_sweeps.GRID.replace("0, 0.1, 0.2, 0.3, 0.4", "0")})
    lab.serve()
    lab.run("submit", "grid.yaml")
    firefox.navigate(lab.link)
    firefox.follow("Leaderboard")
    firefox.expect_text("main", "No metrics yet")
    lab.worker()
    firefox.expect_text(".counts", "60 succeeded")
    firefox.expect_text(".best", "lr=0.001 layers=4")

    firefox.one("#filter").send_keys("lr<1e-2", Keys.ENTER)
    firefox.expect_count("tr.setting", 8)
    firefox.follow("5 seeds")
    firefox.expect_count("tr.seed", 5)
    for picked in (1, 2):
        firefox.one("[name=pick]:not(:checked)").click()
        firefox.expect_text(".picks", f"{picked} picked")
    firefox.keep("leaderboard")

    firefox.follow("Explore")
    firefox.expect_count(".chart:has(canvas)", 3)
    firefox.drag_across("#scatter-1")
    firefox.wait_for("document.getElementById('filter').value.includes('val_acc>=')")
    firefox.keep("explore")
    firefox.go_back()
    firefox.wait_for("document.getElementById('filter').value === 'lr<1e-2'")

    firefox.follow("Compare")
    firefox.expect_count("#differences thead th", 2)
    firefox.follow("Curves")
    firefox.expect_count(".legend li", 2)
    firefox.expect_count(".chart:has(canvas)", 2)
    firefox.drag_across("#curve-0")
    firefox.expect_text("#curve-controls", "Zoom out")
    firefox.keep("curves")
    firefox.follow("YAML and PDF")
    firefox.expect_text("#yaml", "x: step")

    firefox.follow("Jobs")
    firefox.one("a.id").click()
    firefox.expect_count(".figure svg", 3)
    firefox.follow("grid")
    firefox.follow("File")
    firefox.follow("Edit and submit again")
    firefox.one("[name=set]").send_keys("seeds=6", Keys.ENTER)
    firefox.expect_text("#preview", "72 jobs, 60 already done, 12 to run")
