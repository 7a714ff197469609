"""How much say each view gets."""
