"""Reads Swagger 2.0 and OpenAPI 3 files into one form."""
