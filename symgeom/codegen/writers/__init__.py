"""Write a `unit.Unit` of routines as a file of C or Python. Nothing here knows a model."""
