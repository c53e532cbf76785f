"""Train and evaluate gesture models. Imports the service, never the other way round."""
