"""Each module gives `ROUTES`, and `handlers(site)` if it has operations that need the site."""
