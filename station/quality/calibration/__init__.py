"""The calibration steps: dark field, flat field, exposure, and scale. Each measures a camera against a target."""
