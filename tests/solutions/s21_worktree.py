from s21_worktree import worktree
from s21_worktree.worktree import git, head
from s21_worktree.worktree import remove as remove_anyway

merge = worktree.merge


def remove(workspace, tree):
    rows = git(tree, "status", "--porcelain", "--ignored").splitlines()
    ignored = [row[3:] for row in rows if row.startswith("!!") and "__pycache__" not in row]
    return f"Its worktree stays, for {', '.join(ignored)}." if ignored else remove_anyway(workspace, tree)


def merge_in_the_users_folder(workspace, tree):
    git(workspace, "merge", "--no-edit", head(tree))
    return remove_anyway(workspace, tree)


WRONG = {"merge": merge_in_the_users_folder, "remove": remove_anyway}
