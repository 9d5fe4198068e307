"""The home folder and what is kept in it."""
