"""The public Python interface, which `octoplane` exports. docs/api.md describes it."""
