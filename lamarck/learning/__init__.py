"""How a conversation becomes a lesson, and how a lesson is taken back."""
