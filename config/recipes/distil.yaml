# A student that learns a teacher's vectors, from photos with or without labels.
loss: {name: distil}
train: {epochs: 30}
backbone: {dropout: 0}
