"""Hooks for training frameworks. Each module imports its framework; nothing else in detmap does."""
