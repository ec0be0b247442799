"""Rail-optimised fat trees, whose nodes join their GPUs by NVLink."""
