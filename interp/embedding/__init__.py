"""Python and the guest: calls, values, input and output, and stopping."""
