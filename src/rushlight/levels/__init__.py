"""The four interpreters of `bind` and `write`: reverse mode, forward mode, batching and functionalization.

`core/dispatch.py` says what a level is. `rushlight.autograd` and `rushlight.func` are the public faces of these.
"""
