"""The per-packet modules, compiled by mypyc from the same Python source.

`build` puts them in the cache under a digest of that source, and `finder` imports them from
there if the digest still matches. So an edit is never hidden by an old build, and without a
build everything runs interpreted, with the same results.
"""
