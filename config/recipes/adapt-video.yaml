# What `video` stands for on a strong model: the adaptive aggregator alone, on features that are computed once.
aggregator: {name: adaptive}
train:
  stages: [aggregator]
  epochs: 1
  min_steps: 300
sets: {cached_frames: 12000, photos: 0.5, clips: 0.5, disguise: 0.25, strays: 0.5}
validation: {max_people: 60}
