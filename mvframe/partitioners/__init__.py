"""From an embedding or an affinity to clusters."""
