"""The built-in scalers. Each decides from a view's values, and never from how they are stored."""
