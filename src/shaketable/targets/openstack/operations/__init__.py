"""The operations of the OpenStack description, by service. Importing a module adds its own to the catalogue."""
