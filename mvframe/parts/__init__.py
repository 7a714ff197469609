"""The interfaces of the parts, the records that they exchange, and the way from a name to a part."""
