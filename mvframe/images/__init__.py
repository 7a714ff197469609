"""Views computed from images. This package needs the `images` extra."""
