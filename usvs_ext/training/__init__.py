"""Training on labelled pictures: ``loop.train``, set up by a ``recipe.Recipe``."""
