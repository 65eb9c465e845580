#!/bin/sh
# decoders.sh TABLE ROOMS VALIDATION_ROOMS OUT: give each decoder the same small backbone and rooms, on one core.
# TABLE is "claims", at equal steps, or "designs", at equal time; for that the core must be otherwise idle.
set -eu
table=$1 rooms=$2 validation=$3 out=$4
export OMP_NUM_THREADS=1

run() {
  name=$1 recipe=$2
  shift 2
  echo "$name"
  # shellcheck disable=SC2086
  scanseg train "$recipe" "$rooms" --val "$validation" -o "$out/$name" --device cpu $budget --set batch_size=1 \
    --set model.preparation.voxel_size=0.1 --set model.preparation.spacing=0.05 \
    --set 'model.preparation.cloud_scales=[[0.05,8],[0.3,25]]' --set 'model.backbone.widths=[32,64,64,64]' \
    --set model.decoder.hidden_width=256 --set augmentation.colour_patches=0 --set augmentation.roughness=0 \
    --set model.pools_inputs=false --set model.backbone.blocks=1 \
    "$@" | grep -a -o 'step .*'
}

if [ "$table" = claims ]; then
  budget="--set steps=2000 --set validate_every=500"
  run msta3d-one-scale msta3d-compact --set 'model.preparation.scales=[fine]'
  run msta3d-no-boxes msta3d-compact --set model.decoder.box=false --set model.decoder.box_score=false \
    --set model.decoder.box_regulariser=false
else
  budget="--time-limit 210s --set validate_every=100000"
  run seeded compact
  run seeded-rotary compact --set model.decoder.rotary=true
  run seeded-weighted-pooling compact --set model.weighted_pooling=true
  run seeded-two-scales compact --set 'model.preparation.scales=[fine,coarse]'
  run seeded-adamw compact --set optimiser.kind=adamw
  run seeded-finer-voxels compact --set model.preparation.voxel_size=0.07
fi
run spformer spformer-compact
run maft maft-compact
run msta3d msta3d-compact
