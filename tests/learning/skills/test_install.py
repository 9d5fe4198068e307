"""`lamarck skills install`, from real folders and a real git repository."""

import os
import subprocess

import pytest

from lamarck.core.errors import LamarckError
from lamarck.knowledge.skills.library import Library
from lamarck.learning.journal.journal import Journal
from lamarck.learning.skills.skill_install import MAX_FILES, install_skills
from tests.support.harness import lamarck, lamarck_json
from tests.support.skill_files import add_skill, put


def install(home, source):
    entries, skipped = install_skills(str(source), Library(home), Journal(home))
    return [entry.text for entry in entries], [problem.reason for problem in skipped]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def commit_all(folder):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Skills"]):
        subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)
    return folder.as_uri()


def test_a_folder_is_copied_to_the_byte_and_undo_takes_it_all_away(home, tmp_path):
    source = add_skill(tmp_path / "theirs", "deploy", "Deploy.").parent
    put(source / "scripts", "#!/bin/sh\necho hi\n", "go.sh")
    put(source / "assets", bytes(range(256)), "logo.png")
    put(source, b"", "empty")
    assert install(home, source) == (["deploy"], [])
    target = home.root / "skills" / "deploy"
    assert contents(target) == contents(source)
    assert os.access(target / "scripts" / "go.sh", os.X_OK)
    Journal(home).undo(1)
    assert not target.exists()


def test_a_git_repository_installs_by_url_and_each_skill_can_be_undone(home, tmp_path):
    add_skill(tmp_path / "repo" / "skills", "deploy", "Deploy.")
    add_skill(tmp_path / "repo" / "skills", "review", "Review.")
    put(tmp_path / "repo" / "skills" / "broken", "No front matter.")
    done = lamarck("skills", "install", commit_all(tmp_path / "repo"))
    assert "Installed (skill): deploy [lamarck learned undo 1]" in done.stdout
    assert "skills/broken/SKILL.md: it does not start" in done.stderr
    lamarck("learned", "undo", 1)
    assert [row["name"] for row in lamarck_json("skills", "list")] == ["review"]


def test_a_repository_that_is_one_skill_comes_without_its_git_folder(home, tmp_path):
    put(tmp_path / "My Skill", "---\ndescription: It has no name.\n---\nSteps.")
    assert install(home, commit_all(tmp_path / "My Skill")) == (["my-skill"], [])
    assert [path.name for path in (home.root / "skills" / "my-skill").iterdir()] == ["SKILL.md"]


def test_an_install_never_overwrites(home, tmp_path):
    ours = add_skill(home.root / "skills", "deploy", "Ours.")
    add_skill(tmp_path / "theirs", "deploy", "Theirs.")
    done = lamarck("skills", "install", tmp_path / "theirs", check=False)
    assert done.returncode == 1 and "already there" in done.stderr
    assert "Ours." in ours.read_text()


def test_the_second_of_two_with_one_name_is_skipped(home, tmp_path):
    add_skill(tmp_path / "theirs" / "a", "deploy", "First.")
    add_skill(tmp_path / "theirs" / "b", "deploy", "Second.")
    installed, (reason,) = install(home, tmp_path / "theirs")
    assert installed == ["deploy"] and "already there" in reason
    assert Library(home).get("deploy").description == "First."


def test_a_name_cannot_lead_out_of_the_library(home, tmp_path):
    file = put(tmp_path / "theirs", "---\nname: ../../escape\ndescription: Hm.\n---\n")
    assert install(home, file) == (["escape"], [])
    assert list(tmp_path.rglob("escape")) == [home.root / "skills" / "escape"]


def test_a_link_to_a_file_outside_is_not_followed(home, tmp_path):
    source = add_skill(tmp_path / "repo", "deploy", "Deploy.").parent
    (source / "notes.txt").symlink_to(put(tmp_path, "PRIVATE", "private.txt"))
    installed, (reason,) = install(home, commit_all(tmp_path / "repo"))
    assert not installed and "outside the skill" in reason
    assert not (home.root / "skills").exists()


def test_too_many_files_are_refused(home, tmp_path):
    source = add_skill(tmp_path / "theirs", "deploy", "Deploy.").parent
    for number in range(MAX_FILES + 1):
        (source / f"{number}.txt").touch()
    assert install(home, source) == ([], ["a skill may have 500 files and 20 MB at most"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{}/nowhere", "neither a folder here nor a git URL"),
        ("{}", "There is no SKILL.md"),
        ("file://{}/nowhere", "git could not clone"),
    ],
)
def test_a_bad_source_is_explained(home, workspace, source, cause):
    with pytest.raises(LamarckError, match=cause):
        install(home, source.format(workspace))


def test_every_skill_of_a_collection_is_installed_or_named(home, tmp_path):
    top = add_skill(tmp_path, "top", "At the top.").parent
    add_skill(top / "skills", "inner", "Inside another.")
    add_skill(top / "a/b/c/d/e/f", "deep", "Far down.")
    add_skill(top / ".archive", "old", "Put away.")
    (top / "again").symlink_to("skills/inner")
    (top / "loop").symlink_to(".")
    entries, skipped = install_skills(str(top), Library(home), Journal(home))
    assert sorted(entry.text for entry in entries) == sorted(Library(home).all()) == ["deep", "inner", "top"]
    assert sorted(str(problem.path) for problem in skipped) == [".archive/old/SKILL.md", "again", "loop"]
