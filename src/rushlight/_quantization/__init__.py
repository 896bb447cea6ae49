"""Int8 weights. Their public paths, under `ao`, are rows of `compat/stand_ins/table.py`."""
