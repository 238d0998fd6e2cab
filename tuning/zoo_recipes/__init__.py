"""How each zoo entry is trained. `python -m tuning.zoo_recipes NAME` rebuilds one."""
