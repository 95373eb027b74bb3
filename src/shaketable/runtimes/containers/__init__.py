"""Services that run in containers: what all platforms share, and the runtimes of Docker, Podman and Compose."""
