"""A conversation's lock, and its file."""

from concurrent.futures import ThreadPoolExecutor

from filelock import FileLock

from lamarck.storage import claims


def test_one_holder_at_a_time_and_no_file_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "POLL_SECONDS", 0)
    folder, inside = tmp_path / "locks", tmp_path / "inside"

    def take_turns(_):
        turns = 0
        while turns < 25:
            with claims.claim(folder, "chat") as ours:
                if ours:
                    inside.mkdir()  # raises if another holder is here
                    inside.rmdir()
                    turns += 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_turns, range(4)))
    assert list(folder.iterdir()) == []


def test_a_lock_on_a_file_that_was_deleted_meanwhile_does_not_count(tmp_path, monkeypatch):
    """The holder leaves and a newcomer comes, between our opening the file and our locking it."""
    acquire, newcomers = FileLock.acquire, []

    def overtaken(lock, **options):
        acquire(lock, **options)
        if not newcomers:
            next(tmp_path.iterdir()).unlink()
            newcomers.append(FileLock(lock.lock_file))
            acquire(newcomers[0], timeout=0)

    monkeypatch.setattr(FileLock, "acquire", overtaken)
    monkeypatch.setattr(claims, "WAIT_SECONDS", 0.03)
    with claims.claim(tmp_path, "chat") as ours:
        assert not ours
    newcomers[0].release()


def test_pruning_takes_only_conversations_files_that_nobody_holds(tmp_path):
    for name in ("0" * 24, "cron-1"):
        (tmp_path / name).touch()
    with claims.claim(tmp_path, "chat"):
        claims.prune(tmp_path)
        assert len(list(tmp_path.iterdir())) == 2
    assert [file.name for file in tmp_path.iterdir()] == ["cron-1"]
