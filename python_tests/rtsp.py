"""A real RTSP camera on loopback: mediamtx, fed by ffmpeg."""

import json
import shutil
import socket
import subprocess
import time

import pytest

USER, PASSWORD = "crew", "s3cr@t#9"


class Camera:
    """Plays a video in a loop. It can be stopped and started again at the same address."""

    def __init__(self, video, folder):
        if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
            pytest.skip("needs mediamtx and ffmpeg")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.video, self.settings, self.processes = video, folder / "mediamtx.yml", []
        self.url = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{self.port}/bow"
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ]
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": users,
            "paths": {"bow": {}},
        }
        self.settings.write_text(json.dumps(settings))

    def start(self):
        self.server = subprocess.Popen(["mediamtx", self.settings], cwd=self.settings.parent)
        self.processes.append(self.server)
        while self.server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    break
            time.sleep(0.02)
        feed = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", self.video]
        feed += ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
        self.processes.append(subprocess.Popen([*feed, f"rtsp://127.0.0.1:{self.port}/bow"]))

    def close(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()
