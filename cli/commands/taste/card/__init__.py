"""Group tastes under cards. Accept, pause or retire one with `aura review`."""
