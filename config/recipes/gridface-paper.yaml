# The settings of GridFace's section 4.1, which were chosen for ten million photos.
input: {width: 128, height: 128}
rectifier: {grid: 8, network: paper, modes: 0, turn: 0, shared: false, centred: false, gain: 1}
backbone: {name: googlenet, dropout: 0, mean: 0, std: 255}
prior: {sigma: 1} # which the paper does not give. Under 0.1 the warp zooms into flat skin
loss: {name: triplet, margin: 0.3, deformation: 1, prior: 10, undo: 0}
train:
  stages: [prior, photos]
  epochs: 28
  batch: 3072 # 1,024 triplets
  chunk: 256
  optimizer: sgd
  learning_rate: 0.1
  rates: {rectifier: 0.01} # a step of the paper's size throws the cells off the face
  weight_decay: 0
  schedule: plateau
  warmup: 0
augment: {landmark_noise: 0, mirror: false, contrast: 0, brightness: 0, colour: 0, erase: 0}
finetune:
  train: {optimizer: sgd, learning_rate: 0.001}
