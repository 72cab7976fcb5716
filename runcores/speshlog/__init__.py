"""The `speshlog` runcore. `jit.explain` reads what it saves."""
