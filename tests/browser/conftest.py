"""A headless Chromium. `make test-browser` installs it, and Selenium."""

import os
from shutil import which

import pytest

# With these it makes no connection of its own.
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1400,900"),
]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from selenium import webdriver  # here, so that `make test` does not need it

    chromium, driver = which("chromium"), which("chromedriver")
    assert chromium and driver, "Chromium is not installed: run make test-browser"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):  # it refuses root otherwise
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser
