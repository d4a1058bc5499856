"""How far each component can be trusted."""
