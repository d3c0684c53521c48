"""Looks at a page in Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest


def inspect(folder, inspector):
    """`inspector` is a page that frames those in `folder`, and ends by showing FACTS{...}END."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("Chromium is not installed")
    (folder / "inspector.html").write_text(inspector)
    flags = [
        "--headless",
        "--no-sandbox",  # Chromium's own does not start as root.
        "--allow-file-access-from-files",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder / 'profile'}",
    ]
    done = subprocess.run(
        [browser, *flags, "--dump-dom", (folder / "inspector.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=180,
    )
    found = re.search(r"FACTS(\{.*\})END", done.stdout)
    assert found, done.stderr
    return json.loads(html.unescape(found[1]))
