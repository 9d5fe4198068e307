"""Messages, tools, events, the session and the loop. Nothing here knows of files or providers."""
