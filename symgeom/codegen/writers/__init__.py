"""Write a `unit.Unit` of routines in C, JavaScript or Python. Nothing here knows a model."""
