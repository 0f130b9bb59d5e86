"""Files: tables and saved models."""
