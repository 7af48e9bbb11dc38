"""The field's metrics and protocols, equal to the official scripts. Needs no Java and no torch."""
