"""`lamarck import`: notes, skills and MCP servers from another agent."""
