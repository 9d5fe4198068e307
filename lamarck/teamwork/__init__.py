"""Work shared among helpers: delegation, worktrees, plans, a board and workflows."""
