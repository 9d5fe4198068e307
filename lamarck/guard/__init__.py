"""What stands between a tool call and its effect."""
