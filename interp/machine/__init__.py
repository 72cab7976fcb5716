"""The host's side of one VM's native state: building the runtime, and loading programs."""
