# Millions of photos on GPUs: arcface_torch's schedule for 8 GPUs of 128 images, after a short stage for the rectifier.
input: {width: 112, height: 112}
backbone: {name: iresnet50, features: 512, dropout: 0}
loss: {name: arcface, sample: 0.2}
train:
  epochs: 20
  batch: 1024
  optimizer: sgd
  learning_rate: 0.1
  weight_decay: 0.0005
  clip: 5
  schedule: polynomial
  warmup: 0.05
  log_every: 100
  checkpoint_seconds: 900
stages:
  rectifier: {length: 0.02}
augment: {landmark_noise: 0.08, contrast: 0, brightness: 0, colour: 0}
finetune:
  loss: {sample: 1}
  train: {epochs: 5, batch: 256, optimizer: sgd, learning_rate: 0.005}
  stages:
    rectifier: {length: 1}
