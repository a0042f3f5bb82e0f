"""Reading files by intent, and editing them without touching any other byte."""
