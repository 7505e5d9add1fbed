"""The live page's server."""

import base64
import io
import json
import time
import urllib.error
import urllib.request
from contextlib import closing

import pytest
from PIL import Image
from worlds import World, seen, turn

from usvs_ext import Camera, InputError, Result
from usvs_ext.runtime.update import Origin, Update
from usvs_ext.runtime.view import LivePage

RESULT = seen(World().mask(2, 90, turn()), Camera(2, fov=90))
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def view():
    with closing(LivePage(0)) as view:
        yield view


def get(url, **options):
    return OPENER.open(urllib.request.Request(url, **options), timeout=30)


def show(view, age):
    origin = Origin("<b>bow</b>", is_live=True)
    view.write(Update(origin, "ok", None, 0, 0, RESULT, 0, time.monotonic() - age))


def test_it_gives_a_fresh_picture_and_never_an_old_one(view):
    assert json.load(get(view.url + "now"))["status"] == "connecting"
    show(view, age=0)
    now = json.load(get(view.url + "now"))
    picture = Image.open(io.BytesIO(base64.b64decode(now["picture"].partition(",")[2])))
    assert (now["status"], picture.size, "ranges" in now["scan"]) == ("ok", (256, 192), True)
    show(view, age=2)
    now = json.load(get(view.url + "now"))
    assert (now["status"], now["picture"], "scan" in now) == ("stalled", None, False)


def test_nothing_is_drawn_while_nobody_watches(view, monkeypatch):
    drawn = []
    monkeypatch.setattr(Result, "overlay", lambda result: drawn.append(1) or result.image)
    for _ in range(5):
        show(view, age=0)
    get(view.url + "now"), get(view.url + "now")
    assert drawn == [1]


def test_the_page_is_on_loopback_and_needs_nothing_from_elsewhere(view):
    assert view.url.startswith("http://127.0.0.1:")
    for name in ("", "page.css", "page.js"):
        response = get(view.url + name)
        text = response.read().decode()
        assert "://" not in text and "innerHTML" not in text
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("path", "options", "code"),
    [
        ("now", {"method": "POST"}, 405),
        ("__init__.py", {}, 404),
        ("now", {"headers": {"Host": "elsewhere.invalid"}}, 403),
    ],
)
def test_it_is_read_only_and_answers_only_to_its_own_name(view, path, options, code):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        get(view.url + path, **options)
    assert refusal.value.code == code


def test_a_wrong_or_taken_address_is_named(view):
    for address, words in (("http", "PORT or HOST:PORT"), (view.url[7:-1], "in use")):
        with pytest.raises(InputError, match=words):
            LivePage(address)
