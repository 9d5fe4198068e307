import glob
import re
import shlex

from s19_permission.permission import KNOWN, Tier, Verdict


def judge_part(words, workspace, rules):
    for tier, start in rules:
        if words[: len(start)] == start:
            return Verdict(tier, "a rule")
    for name, (tier, letters) in KNOWN.items():
        start, rest = words[: len(name.split())], words[len(name.split()) :]
        harmless = all(re.fullmatch(f"-[{letters}]+", word) for word in rest if word.startswith("-"))
        inside = all((workspace / word).resolve().is_relative_to(workspace) for word in rest)
        if start == name.split() and harmless and inside:
            return Verdict(tier, "it is known")
    return Verdict(Tier.ASK, "it is not known")


def expand(command, workspace):
    def names(word):
        # pathlib's glob differs from bash's: it matches names that start with a dot.
        return shlex.join(sorted(glob.glob(word[0], root_dir=workspace))) or word[0]  # noqa: PTH207

    if re.search(r"""['"\\]""", command):
        return command
    return re.sub(r"[^\s;&|]*\*[^\s;&|]*", names, command)


WRONG = {
    "judge_part": lambda words, workspace, rules: Verdict(KNOWN.get(words[0], [Tier.ASK])[0], "by its name"),
    "expand": lambda command, workspace: command.replace("*", "x"),
}
