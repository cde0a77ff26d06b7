# Fine-tuning a strong model on up to some thousand people, without forgetting the others.
loss: {name: anchored}
train:
  epochs: 10
  min_steps: 250
  optimizer: adamw
  learning_rate: 0.0001
  weight_decay: 0
validation: {min_people: 16}
