"""The built-in functions that need no host. Their numbers are doubles, as Lox's are."""
