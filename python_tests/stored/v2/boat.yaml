format_version: 1
sources: clip.mp4
model: model.onnx
device: cpu
camera-height: 2
fov: 90
pitch: 4
position: [0.8, 0]
hull: hull.png
attitude: imu.csv
out: '-'
