"""Makes valid requests and edge cases from an operation's schemas."""
