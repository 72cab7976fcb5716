"""Between the tiers: what the interpreter logs, and the ways into and out of compiled code."""
