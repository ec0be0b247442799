"""Many runs that answer one question.

Each experiment edits a scenario into variants (`variants`), runs them as `octoplane run` would,
and reduces their results to a few figures (`metrics`): side by side (`compare`), over message
sizes (`perf`), or over a grid of settings and seeds (`sweep`).
"""
