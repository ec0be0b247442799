"""What a run records: its events, its result, and the files that hold them.

Each event (`events`) and each part of the result (`result`) is a frozen class. The runtime makes
them and the views read them. Only this package knows their JSON (`codec`), and it reads that of
earlier and later releases too.
"""
