"""The runtime of a service whose replicas are the pods of a Kubernetes namespace."""
