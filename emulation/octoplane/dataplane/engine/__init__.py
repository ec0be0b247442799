"""The C engine that moves frames: cables, switch queues, capture and the slowed wall clock.

`c/engine.h` gives the model. The engine is compiled on first use and cached.
"""
