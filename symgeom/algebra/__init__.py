"""The symbolic tools that every other package uses. Nothing here works on NumPy arrays.

text         `parser`, which drives `tokens`, `cursor` and `grammar`; `vocabulary`; `latex`
notation     `shapes` and `matrices` for whole arrays, `statistics` for moments and laws
declarations `signature`, `support`
functions    `functions`, `derivatives`, `breakpoints`
signs        `assumptions`, `normal_form`, `stand_ins`, `decimals`
indices      `indices`, `index_notation`, `index_calculus`, `sums`, `entries`
log p        `log_density`, folded by `fields` and `nodes`
printing     `display`, `parts`, `verdict`
time         `timelimit`, `worker`
"""
