"""Checkpoints: a record of what each turn changed in the workspace, so that it can be taken back.

`recording` saves the workspace before and after each call that may change it. `store` holds the files, in
a git repository of our own. `history` says which turn made which change, and `undo` shows or reverses one.
"""
