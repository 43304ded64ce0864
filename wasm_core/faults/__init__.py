"""Breaking models on purpose, and the codes that notice."""
