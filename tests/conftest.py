import signal

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored. The labs that tests interrupt would inherit
# that, and never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
