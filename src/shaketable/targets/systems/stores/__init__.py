"""The checker `stores`, which writes to the databases in the copy of a Compose project, and looks for lost writes."""
