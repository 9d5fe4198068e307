"""The stores that learning writes and the prompt reads."""
