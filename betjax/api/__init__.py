"""What users call on tables: each takes the one path from table to verdict."""
