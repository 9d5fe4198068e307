"""What `scripts/check_site.py` checks. Each function yields the problems that it finds."""
