"""The example: a courier firm's model of late deliveries, its simulated logs, and the demo's scenario."""
