"""From the values as given to the rows that a method sees."""
