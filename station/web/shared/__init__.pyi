from .access import may as may, needs as needs
