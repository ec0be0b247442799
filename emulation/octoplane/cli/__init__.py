"""The `octoplane` command. Each command imports what it needs only when it runs, which
keeps `--help` and shell completion instant."""
