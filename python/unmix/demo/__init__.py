"""The experiments that ``unmix demo`` runs."""
