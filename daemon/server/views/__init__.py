"""Each module gives `PAGES`, and `SLOTS` if it adds to the frame around every page."""
