"""Private. A lab of hosts made of namespaces, each with a real sshd."""
