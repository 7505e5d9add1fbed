"use strict";

const POLL_MS = 200;
const STALE_MS = 1500; // since the picture was taken, by this page's own clock
const ARROW_SECONDS = 5;
const COLORS = { obstacle: "#ff5252", view: "#ffe600", range: "#28ff5a" };

const element = (id) => document.getElementById(id);
let takenAt = null;
let record = { status: "connecting" };

async function poll() {
  const asked = performance.now();
  try {
    const response = await fetch("now", { signal: AbortSignal.timeout(2000) });
    record = await response.json();
    if (record.picture) {
      element("picture").src = record.picture;
      takenAt = asked - 1000 * record.delay;
    }
  } catch {
    record = { status: "no link", problem: "the boat does not answer", source: record.source };
  }
  show();
  setTimeout(() => (document.hidden ? whenVisible(poll) : poll()), POLL_MS);
}

function whenVisible(action) {
  document.addEventListener("visibilitychange", action, { once: true });
}

function show() {
  const age = performance.now() - takenAt;
  const isStale = !record.picture || age > STALE_MS;
  document.body.className = isStale ? "stale" : record.status;
  element("status").textContent = (isStale && record.picture ? "late" : record.status).toUpperCase();
  element("problem").textContent = record.problem ?? record.attitude?.problem ?? "";
  element("delay").textContent = isStale ? "" : `delay ${Math.round(1000 * record.delay)} ms`;
  element("source").textContent = record.source ?? "";
  if (takenAt !== null) element("warning").textContent = `STALE: ${Math.round(age / 1000)} s old`;
  if (record.scan) element("chart").hidden = false;
  plot(isStale ? null : record.scan, record.tracks ?? []);
}

// From above, with the bow up. Bearings are positive to port, which is left.
function plot(scan, tracks) {
  const pen = element("plot").getContext("2d");
  const size = pen.canvas.width;
  pen.clearRect(0, 0, size, size);
  if (!scan) return;
  const looksAhead = Math.max(-scan.angle_min, scan.angle_max) < Math.PI / 2;
  const originY = looksAhead ? 0.94 * size : size / 2;
  const halfWidth = looksAhead ? Math.sin(Math.max(-scan.angle_min, scan.angle_max)) : 1;
  const scale = Math.min(0.93 * originY, (0.49 * size) / halfWidth) / scan.range_max;
  const at = (bearing, range) => [
    size / 2 - scale * range * Math.sin(bearing),
    originY - scale * range * Math.cos(bearing),
  ];
  pen.font = "24px system-ui";
  drawBeams(pen, scan, at);
  drawRings(pen, scan.range_max, scale, at(0, 0));
  for (const track of tracks) drawTrack(pen, track, scale, at);
}

function drawBeams(pen, scan, at) {
  scan.ranges.forEach((range, i) => {
    if (range === null) return;
    const bearing = scan.angle_min + i * scan.angle_increment;
    const start = scan.seen_from[i];
    if (range > start) {
      const [left, right] = [0.5, -0.5].map((side) => bearing + side * scan.angle_increment);
      pen.fillStyle = "#1b5e83";
      pen.beginPath();
      for (const corner of [at(left, start), at(left, range), at(right, range), at(right, start)]) {
        pen.lineTo(...corner);
      }
      pen.fill();
    }
    const [x, y] = at(bearing, range || start);
    pen.fillStyle = COLORS[scan.ended_by[i]];
    pen.fillRect(x - 3, y - 3, 6, 6);
  });
}

function drawRings(pen, furthest, scale, [x, y]) {
  const step = [1, 2, 5, 10, 20, 50, 100, 200].find((metres) => furthest / metres < 5) ?? 500;
  pen.strokeStyle = pen.fillStyle = "#93a4b0";
  pen.lineWidth = 1;
  for (let metres = step; metres <= furthest; metres += step) {
    pen.beginPath();
    pen.arc(x, y, scale * metres, 0, 2 * Math.PI);
    pen.stroke();
    pen.fillText(`${metres} m`, x + 6, y - scale * metres - 6);
  }
  pen.fill(new Path2D(`M${x} ${y - 16} l10 28 h-20 z`));
}

function drawTrack(pen, track, scale, at) {
  const [x, y] = at(track.bearing, track.range ?? track.range_min);
  pen.strokeStyle = pen.fillStyle = "#ffffff";
  pen.lineWidth = 3;
  pen.beginPath();
  pen.arc(x, y, 8, 0, 2 * Math.PI);
  if (track.seen) pen.fill();
  const [ahead, port] = track.velocity ?? [0, 0];
  pen.moveTo(x, y);
  pen.lineTo(x - scale * ARROW_SECONDS * port, y - scale * ARROW_SECONDS * ahead);
  pen.stroke();
  pen.fillText(track.id, x + 12, y - 10);
}

setInterval(show, 500);
poll();
