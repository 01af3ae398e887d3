"""Loads a model from TensorFlow, as a graph without variables and the weights and tables that it reads."""
