# Every setting, with its default. The defaults are the recipe `small`.
# Later sources win: this file, --recipe, --config FILE, GRIDFACE_* (as GRIDFACE_TRAIN_STEPS), --set key=value.

seed: 0          # fixes the initial weights and every batch
precision: auto  # fp32, bf16, or auto: bf16 where the hardware has instructions for it. fp16 is for older GPUs; int8 embeds on CPUs
threads: 0       # CPU threads for one operator; 0 for one a core
pinned: true     # copy to a GPU through pinned memory, so that the host does not wait
kernels: false   # on a GPU, use our own kernels for batch norm and pooling. They have run only on simulated GPUs
graphs: false    # replay the steps and batches that repeat on a GPU from CUDA graphs. The same holds for these

input:           # the aligned face that the model takes, in pixels
  width: 64
  height: 64

rectifier:
  grid: 8        # n×n cells, each with a homography; n must divide the input. 0 for no rectifier
  network: light # light, or paper: the Inception network of GridFace's Table 1
  modes: 8       # cells move by modes×modes smooth waves across the face; with 0 each moves freely, as in the paper
  turn: 1        # the share of a head's turn that it learns to undo. It needs landmarks, and a grid of 4 or more
  shared: true   # add one homography common to all cells
  centred: true  # measure coordinates from the middle, not from the top left
  gain: 0.1      # scales the network's outputs

backbone:
  name: small    # small, googlenet, deepid, mobilefacenet, iresnet18/34/50/100, or AdaFace's ir18/34/50/101
  features: 128  # values for each face
  dropout: 0.3   # before the last layer; deepid has none
  mean: 127.5    # the backbone sees (pixel − mean) / std. Each is one number, or three for red, green and blue
  std: 127.5
  bgr: false     # the backbone sees blue first

aggregator:
  name: mean     # mean, paper or adaptive
  groups: 1      # t: groups in time. Above 1 the order of frames matters
  hidden: 512    # the width of the mapping unit
  window: 16     # paper only. n: the frames that W takes at once
  vectors: 16    # paper only. q: the vectors that W makes of them; a multiple of groups
  reduce: 32     # paper only. Wider frame features are projected to this many
  features: 128  # paper only. Values for each set

prior:
  sigma: 0.1     # the autoencoder's noise, for pixels in 0–1
  share: 0.25    # it learns from this most frontal share of the training photos,
  faces: ""      # or else from this folder of aligned canonical faces

loss:
  name: contrastive # contrastive, triplet, softmax, cosface, arcface or adaface; or for fine-tuning, anchored; with a teacher, distil
  margin: -1     # -1 for the usual one: triplet 0.3, contrastive 0, cosface 0.4, arcface 0.5, adaface 0.4
  scale: 0       # multiplies cosines; 0 for the usual one: contrastive 16, the classifiers 64
  sample: 1      # cosface, arcface and adaface: the share of the people that a step compares with (Partial FC)
  mining: all    # triplet only. all: every triplet that violates the margin; hardest: each anchor's nearest negative
  hold: 5        # anchored only. The weight of the term that holds the photos that the base model gets right
  blend: 0.4     # anchored only. The share of the base model's weights that is mixed back in at the end
  deformation: 1 # the weight of the loss that keeps neighbouring cells together
  prior: 0       # the weight of the canonical-face prior
  undo: 30       # the weight of the loss that teaches the rectifier to undo augment.landmark_noise and rectifier.turn

train:
  # In order, from those under `stages`. One with nothing to train is left out.
  stages: [prior, rectifier, backbone]
  steps: 0                # 0 follows the data: `epochs` passes over it, and at least `min_steps`
  epochs: 16
  min_steps: 500
  batch: 0                # images in a step, over all processes; 0 follows the data, from 32 to 512
  chunk: 0                # at most this many images are in memory at once, at a third more time; 0 for all
  per_person: 4           # K: photos or sets of each person in a batch, for triplet and contrastive
  optimizer: muon         # adamw, sgd, or muon: Muon for the backbone's matrices, and AdamW for the rest
  learning_rate: 0.008
  momentum: 0.9           # for adamw, the first beta
  weight_decay: 0.1       # biases and normalisation have none
  clip: 0                 # limits the joint length of the gradients, apart from the classifier's; 0 for no limit
  schedule: cosine        # cosine, polynomial, or plateau: a tenth whenever validation stops improving
  warmup: 0.1             # the share of a stage over which the rate rises from zero
  power: 2                # of the polynomial schedule
  patience: 3             # validations without a gain that make a plateau
  rates:                  # each module's rate, as a multiple of the stage's
    rectifier: 1
    backbone: 1
    aggregator: 1
    classifier: 1
  freeze: []              # what stays as it is: rectifier, backbone, aggregator, or statistics (batch norm's; no dropout either)
  log_every: 20           # steps between lines of metrics.jsonl
  checkpoint_seconds: 60  # between checkpoints, which are written while training goes on
  checkpoint_every: 0     # also write one every so many steps; 0 for by time alone
  keep_checkpoints: 2     # the latest ones. Each also holds the best weights so far

# A stage's length is a multiple of train.steps. A batch or rate of 0, or an empty name, means that of train or loss.
stages:
  # The denoising autoencoder, if loss.prior is above 0.
  prior: {length: 0.5, batch: 32, optimizer: adamw, learning_rate: 0.002, loss: ""}
  # The rectifier alone, without recognition. With train.steps at 0 it takes at least 1,500 steps.
  rectifier: {length: 1, batch: 0, optimizer: adamw, learning_rate: 0.003, loss: ""}
  # The backbone alone, on photos.
  backbone: {length: 1, batch: 0, optimizer: "", learning_rate: 0, loss: ""}
  # Rectifier and backbone together, on photos.
  photos: {length: 1, batch: 0, optimizer: "", learning_rate: 0, loss: ""}
  # The mapping unit of the paper's aggregator, as an autoencoder, on cached features.
  mapping: {length: 0.5, batch: 1024, optimizer: adamw, learning_rate: 0.003, loss: ""}
  # The aggregator alone, on cached features.
  aggregator: {length: 1, batch: 2048, optimizer: adamw, learning_rate: 0.002, loss: contrastive}
  # Everything together, on sets.
  sets: {length: 0.3, batch: 256, optimizer: adamw, learning_rate: 0.0002, loss: contrastive}

augment:
  landmark_noise: 0.15 # each landmark moves by this deviation, in eye distances, before alignment
  mirror: true
  contrast: 0.25      # deviations, for pixels in 0–1
  brightness: 0.06
  colour: 0.02
  erase: 0            # the share of photos that get a patch covered
  disguise: 0.5       # anchored only, in place of the others but mirror: the share of the known photos that get a mask or glasses

sets:
  min_frames: 2         # of a set in training
  max_frames: 16
  joint_frames: 6       # at most, in the stage `sets`, where shorter sets leave room for more people in a batch
  folders: 1            # how often a set is a sub-folder of frames, where a person has one,
  photos: 0.25          # some of a person's photos,
  clips: 0.75           # or a clip simulated from one photo, with jitter, blur, occlusion and noise
  disguise: 0           # the share of a folder's or a person's photos that get a mask or glasses
  strays: 0             # the share of the cached sets in which up to a third of the frames are someone else's
  cached_frames: 100000 # at most this many are embedded once for the stages that leave the backbone alone

validation:
  share: 0.1       # of the people, held out to pick the best model and its threshold. 0 keeps the last model
  min_people: 4    # as long as they are no more than a third
  max_people: 1000
  max_photos: 20   # used of each such person
  every: 0         # steps between validations; 0 for ten in a stage
  far: 0.001       # the false accept rate that the model's threshold is set for
  require_gain: false # a fine-tuning that adds no module hands the base model back, unless it gains beyond the noise

data:
  cache_mb: 0          # memory for decoded faces; 0 for a quarter of what the machine has
  max_unreadable: 0.05 # a larger share of unreadable files stops a run; one such file never does

detector:
  path: ""       # a local copy of YuNet's face_detection_yunet_2023mar.onnx. Without one it is downloaded once, from:
  url: https://github.com/opencv/opencv_zoo/raw/f12e12798e8314f7c074a6656816c048dcc95b7a/models/face_detection_yunet/face_detection_yunet_2023mar.onnx
  min_score: 0.7 # what counts as a face

video:
  fps: 5         # frames looked at in each second
  max_side: 1280 # larger frames are searched for faces at this size, which misses only the smallest
  max_frames: 64 # kept of each track, evenly spaced
  ffmpeg: ffmpeg # the program that decodes videos

# What `finetune` changes in the settings above. A recipe may have such a section too.
finetune:
  rectifier: {turn: 0} # for one that is added: a trained backbone knows profiles as they are
  train:
    epochs: 15
    min_steps: 200
    optimizer: adamw
    learning_rate: 0.0005
    rates: {classifier: 10}
  validation: {min_people: 10, require_gain: true}
