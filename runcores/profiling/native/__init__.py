"""The hooks and the signal handler. All the code here is lowered to machine code."""
