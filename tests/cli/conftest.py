from tests.support.in_process import command, talking_to  # noqa: F401
