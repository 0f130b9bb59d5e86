"""Files: tables, saved models and exported source."""
