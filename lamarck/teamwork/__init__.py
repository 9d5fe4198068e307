"""Work shared among subagents: delegation, worktrees, plans, a board and workflows."""
