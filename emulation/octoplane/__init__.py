"""Octoplane: a lab for AI training fabrics.

Data flows one way: scenario, fabric and tables, back end, event log, result, report.
"""
