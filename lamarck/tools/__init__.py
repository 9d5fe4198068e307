"""What the agent can do to files and the shell."""
