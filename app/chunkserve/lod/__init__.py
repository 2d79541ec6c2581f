"""Which regions a view holds."""
