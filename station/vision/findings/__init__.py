"""What a model reports before it is measured, and how such findings are joined and outlined."""
