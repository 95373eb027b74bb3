"""The command `demo`, and the index page that links its reports."""
