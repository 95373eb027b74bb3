"""Private. The one place that calls operations, keeps time, holds faults and writes history."""
