"""Sinks that are slow, blocked or broken."""

import fcntl
import json
import os
import struct
import subprocess
import sys
import termios
import threading
import time

import pytest
from drawn import write_video
from test_live_sources import FRAMES, mjpeg_camera

from usvs_ext.runtime.outlet import deliver
from usvs_ext.runtime.sinks import Records, Sink
from usvs_ext.runtime.update import Origin, Update


class Kept(Sink):
    def __init__(self, before_each=lambda: None):
        self.frames, self.before_each = [], before_each

    def write(self, update):
        self.before_each()
        self.frames.append(update.frame)


def numbered(count, is_live, after_each=lambda: None):
    for i in range(count):
        yield Update(Origin("bow", is_live=is_live), "ok", None, frame=i)
        after_each()


def test_a_blocked_sink_delays_neither_the_loop_nor_another_and_then_gets_the_newest():
    released, written = threading.Event(), threading.Semaphore(0)
    blocked, free = Kept(lambda: released.wait(30)), Kept(written.release)
    updates = numbered(50, is_live=True, after_each=lambda: written.acquire(timeout=30))
    deliver(updates, lambda: [blocked, free], lambda update: update.frame == 49 and released.set())
    assert free.frames == list(range(50))
    assert len(blocked.frames) <= 1 + Sink.backlog and blocked.frames[-1] == 49


def test_from_files_a_slow_sink_loses_nothing():
    slow = Kept(lambda: time.sleep(0.002))
    deliver(numbered(50, is_live=False), lambda: [slow], lambda update: None)
    assert slow.frames == list(range(50))


@pytest.mark.parametrize("is_live", [False, True])
def test_a_sinks_failure_ends_the_run(is_live):
    with pytest.raises(ZeroDivisionError):
        deliver(numbered(10**9, is_live), lambda: [Kept(lambda: 1 / 0)], lambda update: None)


def test_a_result_that_has_grown_old_is_written_as_a_stall(tmp_path, segment):
    sink, origin = Records(tmp_path, masks=True), Origin("bow", is_live=True)
    for age in (0.2, 1.1):
        sink.write(Update(origin, "ok", None, 0, 0, segment(FRAMES[0]), 0, time.monotonic() - age))
    fresh, old = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    assert fresh["status"] == "ok" and fresh["delay"] >= 0.2
    assert (old["status"], "obstacles" in old) == ("stalled", False)


def test_ctrl_c_ends_a_run_of_files_whose_reader_has_stopped(tmp_path):
    video = write_video(tmp_path / "a.mp4", FRAMES * 5)
    command = [sys.executable, "-m", "usvs_ext", "predict", video, "--out", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        while struct.unpack("i", fcntl.ioctl(run.stdout, termios.FIONREAD, bytes(4)))[0] < 32_000:
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        run.terminate()
        assert run.wait(30) == 130
        assert all(json.loads(line) for line in run.stdout)


def test_a_reader_that_stops_finds_one_old_record_and_then_fresh_ones():
    with mjpeg_camera(FRAMES * 5) as url:
        command = [sys.executable, "-m", "usvs_ext", "predict", url, "--out", "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as run:
            while b'"ok"' not in os.read(run.stdout.fileno(), 1 << 20):
                assert run.poll() is None
            time.sleep(3)
            woke, held = time.time(), os.read(run.stdout.fileno(), 1 << 20)
            following = json.loads(run.stdout.readline())
            run.stdout.close()
            assert run.wait(30) == 1
    assert len(held.splitlines()) == 1
    assert following["time"] > woke - 1
