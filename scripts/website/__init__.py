"""The parts of the site's build. `site/hook.py` calls them from MkDocs."""
