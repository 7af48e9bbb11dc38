# wandb sweep --project densecap experiments/sweeps/uca_dense.yaml
# wandb agent ENTITY/densecap/SWEEP_ID
#
# Runs are ranked on a tenth of the training videos, so the validation scores stay untuned.
name: uca_dense
method: bayes
run_cap: 40
metric:
  name: selected_on/value
  goal: maximize
parameters:
  optimizer.lr:
    distribution: log_uniform_values
    min: 0.001
    max: 0.006
  optimizer.weight_decay:
    values: [0.1, 0.3, 0.6]
  model.width:
    values: [96, 128, 192]
  model.dropout:
    values: [0.0, 0.1, 0.2]
  data.crop:
    values: [0.0, 0.3, 0.5]
command:
  - ${env}
  - ${interpreter}
  - -m
  - densecap
  - train
  - experiment=uca_dense
  - data.holdout=0.1
  - ${args_no_hyphens}
