# One vector for a video: photos first, then the adaptive aggregator alone, then everything together.
aggregator: {name: adaptive}
train:
  stages: [prior, rectifier, backbone, aggregator, sets]
finetune:
  train:
    stages: [prior, aggregator, sets]
    min_steps: 1000
