"""Switch the agents' further tools on and off."""
