"""Does it learn? Teach, restart, test, and count."""
