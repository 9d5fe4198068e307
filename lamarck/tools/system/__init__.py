"""Tools for looking after the machine itself: packages, services, load, logs and the weather outside."""
