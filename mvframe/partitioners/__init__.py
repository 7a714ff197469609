"""The built-in ways from an embedding or an affinity to clusters."""
