"""The host's side of the instruments: their memory, and starting and stopping them."""
