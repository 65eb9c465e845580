#!/bin/sh
# decoders.sh ROOMS VALIDATION_ROOMS OUT: give each decoder the same small backbone, rooms and steps, on one core.
set -eu
rooms=$1 validation=$2 out=$3
export OMP_NUM_THREADS=1

run() {
  name=$1 recipe=$2
  shift 2
  echo "$name"
  scanseg train "$recipe" "$rooms" --val "$validation" -o "$out/$name" --device cpu \
    --set steps=2000 --set validate_every=500 --set batch_size=1 \
    --set model.preparation.voxel_size=0.1 --set model.preparation.spacing=0.05 \
    --set 'model.preparation.cloud_scales=[[0.05,8],[0.3,25]]' --set 'model.backbone.widths=[32,64,64,64]' \
    --set model.decoder.hidden_width=256 --set augmentation.colour_patches=0 --set augmentation.roughness=0 \
    "$@" | grep -a -o 'step .*'
}

run spformer spformer-compact
run maft maft-compact
run msta3d msta3d-compact
run msta3d-one-scale msta3d-compact --set 'model.preparation.scales=[fine]'
run msta3d-no-boxes msta3d-compact --set model.decoder.box=false --set model.decoder.box_score=false \
  --set model.decoder.box_regulariser=false
run seeded compact
