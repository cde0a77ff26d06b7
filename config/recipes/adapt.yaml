# Fine-tuning a strong model on up to some thousand people, without forgetting the others.
loss: {name: anchored}
train:
  epochs: 10
  min_steps: 250
  optimizer: adamw
  learning_rate: 0.0001
  weight_decay: 0
# The best of several validations would overstate the gain, so there is one at the end.
validation: {min_people: 16, every: 1000000}
