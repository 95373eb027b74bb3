"""Private. A workload under way, for any method: its lanes, its checks, and the feedback that steers it."""
