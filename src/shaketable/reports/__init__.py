"""Private. Summaries into HTML, JUnit XML and text."""
