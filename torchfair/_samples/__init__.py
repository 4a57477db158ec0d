"""A `Table` of all the data, read into checked samples. Whatever needs all the data is decided here."""
