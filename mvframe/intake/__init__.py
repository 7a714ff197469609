"""The way in: from whatever the user holds to checked, scaled row blocks."""
