"""The agent left running: on a schedule, in chat apps, under more than one name."""
