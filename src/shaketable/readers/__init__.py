"""Private. Files into descriptions."""
