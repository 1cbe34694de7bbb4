"""How much two samples differ: running summaries of a table's columns, and the intervals that follow from them."""
