"""Any topology that a user's file describes."""
