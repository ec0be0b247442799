"""One builder for each family of fabric. All return the same `Fabric`."""
