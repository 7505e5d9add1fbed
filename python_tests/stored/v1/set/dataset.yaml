format_version: 1
train: {images: train/images, masks: train/masks}
val: {images: val/images, masks: val/masks}
mask_suffix: _mask
classes:
- name: obstacle
  id: [0, 3]
- {name: eau, id: 1, role: water}
- {name: sky, id: 7, color: '#5a4ba4'}
ignore: [4]
