"""The folders and files that commands write, and the rule for replacing them."""
