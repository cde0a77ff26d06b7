# The three stages and the optimiser of the Input Aggregated Network's section 5.1.
# Its 5 million, 200,000 and 50,000 steps are train.steps=5000000; otherwise the length follows the data.
input: {width: 48, height: 48}
rectifier: {grid: 0}
backbone: {name: deepid, features: 32}
aggregator: {name: paper}
loss: {name: softmax}
train:
  stages: [photos, mapping, sets]
  epochs: 150
  min_steps: 5000
  batch: 128
  optimizer: sgd
  learning_rate: 0.01
  weight_decay: 0.0005
  schedule: polynomial
  power: 0.05
  warmup: 0
stages:
  mapping: {length: 0.04, batch: 192, optimizer: "", learning_rate: 0} # 12 videos
  sets: {length: 0.01, batch: 192, optimizer: "", learning_rate: 0, loss: ""}
sets: {min_frames: 16, max_frames: 16, joint_frames: 16}
finetune:
  train: {stages: [mapping, sets], optimizer: sgd, learning_rate: 0.01, rates: {classifier: 1}}
  stages:
    mapping: {length: 4}
    sets: {length: 1}
