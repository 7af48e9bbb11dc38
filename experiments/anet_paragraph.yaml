# Paragraph captioning: a sentence for each true event, scored as one paragraph a video.
defaults:
  - anet_dense
  - override /proposals: given
protocol: paragraph
