"""Health, Prometheus metrics and OpenTelemetry traces."""
