"""The folders and files that commands write, and the rule for replacing them.

A command claims the names that it will write (`claim`). It may replace only files that Octoplane
wrote, which it knows from the folder's manifest or else by their content (`recognition`).
"""
