# A student that learns a teacher's vectors, from photos with or without labels.
loss: {name: distil}
backbone: {dropout: 0}
train: {epochs: 40}
stages:
  rectifier: {length: 0.4}
