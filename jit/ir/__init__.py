"""The JIT's intermediate representation: its ops, its graph, a printer and a verifier."""
