"""Users' files and tables as typed columns, and those as the arrays that a test reads."""
