"""Private. What to do next, and when. Nothing here touches a system."""
