"""From tables as files hold them to views: ids, labels, orientation and joining."""
