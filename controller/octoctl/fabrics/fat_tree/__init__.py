"""The three-tier fat tree."""
