"""Private. The common operations of any cloud that Apache Libcloud has a compute driver for."""
