"""What the agent did and what it cost: the ledger, prices, caps and traces. None of it holds text."""
