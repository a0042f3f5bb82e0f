"""What `aura demo` shows. Each module's `fill(demo)` runs after the sample session is imported."""
