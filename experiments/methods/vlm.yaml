# Pretrained models alone, with no training. Give sources.videos.path=FOLDER.
defaults:
  - override /model: vlm
  - override /proposals: changes
  - override /sources: [videos]
