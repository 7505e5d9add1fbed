"""A real RTSP camera on loopback: mediamtx, fed by ffmpeg."""

import json
import shutil
import socket
import subprocess
import time

import pytest

USER, PASSWORD = "crew", "s3cr@t#9"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Camera:
    """Plays a video in a loop. It can be stopped and started again at the same address."""

    def __init__(self, video, folder, certificate=None):
        if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
            pytest.skip("needs mediamtx and ffmpeg")
        self.port = free_port()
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
        self.publish_at = f"rtsp://127.0.0.1:{self.port}/bow"
        if certificate:
            secure = free_port()
            self.url = f"rtsps://{USER}:{PASSWORD}@127.0.0.1:{secure}/bow"
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{secure}"}
            settings["rtspServerCert"] = str(certificate)
            settings["rtspServerKey"] = str(certificate.with_suffix(".key"))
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
        self.processes.append(subprocess.Popen([*feed, self.publish_at]))

    def close(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()
