"""How you like things done. Change one with `aura review ID pause|resume|edit|retire`."""
